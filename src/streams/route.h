// How one chunk gets to the GPU and back: by the copy engines, by copy kernels, or not at all.
#pragma once

#include "engine/queues.h"

// The usual size of a piece of a paced download.
#define PACED_PIECE (512 * KIB)

typedef struct {
    Arrays seen; // By the pipeline's kernel.
    Copies uploads;
    Copies downloads;
} Route;

// Refuses what the user asked for if the device cannot do it.
bool route_check(const Job *job, Error *error);
// Completes the tuning's `copies` and `direct`.
Tuning route_fit(const Job *job, Tuning tuning);

// `host` and `mapped` are the same chunk of pinned memory. `slot` is on the GPU, and is laid out
// for `capacity` elements.
Route route_of(const Tuning *tuning, const Arrays *host, const Arrays *mapped, char *slot,
               size_t capacity);
bool route_upload(const Job *job, const Tuning *tuning, Route *route, bool batch,
                  cudaStream_t stream, Error *error);
// Whether the uploads take long enough to hide the pauses of a download in pieces.
bool route_has_time_to_pace(const Job *job);
bool route_download(const Job *job, const Tuning *tuning, const Route *route, cudaStream_t stream,
                    Error *error);
// The upload, the launches and the download, on one stream.
bool route_queue(Queues *queues, const Tuning *tuning, Route *route, size_t stream, Error *error);
