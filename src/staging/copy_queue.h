// Copies that go on in the background while their caller works: one queue of uploads and one of
// downloads, each with a worker and a stream. One thread uses a feed at a time.
#pragma once

#include "platform/device.h"
#include "staging/host_copy.h"

typedef struct Feed Feed;
typedef struct Move Move;

// NULL after a failure.
Feed *feed_open(int device, Error *error);
// Drops the moves that have not begun, waits for the rest, and frees all of them.
void feed_close(Feed *feed, Error *error);

// The copy follows what is on `stream` now. Both sides must stay until the move is finished or the
// feed is closed. NULL after a failure.
Move *feed_start(Feed *feed, void *device, const Strided *host, enum cudaMemcpyKind kind,
                 cudaStream_t stream, Error *error);
// Whether the host's side may be used, after waiting for up to `seconds`.
bool feed_await(Feed *feed, const Move *move, double seconds);
// Frees a move that has been awaited, and reports its failure. Later work on `stream` follows it.
bool feed_finish(Move *move, cudaStream_t stream, Error *error);
