// Streams, events, graphs and NVTX ranges. The destroy functions accept NULL.
#pragma once

#include "platform/cuda_check.h"

// Non-blocking, so that nothing on the default stream can serialise it.
bool stream_create(cudaStream_t *stream, Error *error);
// Waits for the stream's work first, so that the caller can free what it used.
void stream_destroy(cudaStream_t stream, Error *error);

bool event_create(cudaEvent_t *event, unsigned flags, Error *error);
void event_destroy(cudaEvent_t event, Error *error);
bool event_seconds(cudaEvent_t start, cudaEvent_t end, double *seconds, Error *error);

typedef bool (*QueueWork)(void *context, Error *error);

// Records what `queue` puts on `stream`. Work that cannot be recorded is no error: nothing has
// run, and `*graph` is NULL.
bool graph_record(cudaGraphExec_t *graph, cudaStream_t stream, QueueWork queue, void *context,
                  Error *error);
// Accepts NULL.
void graph_destroy(cudaGraphExec_t *graph, Error *error);

void nvtx_push(const char *name);
void nvtx_pop(void);
