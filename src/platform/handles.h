// Streams and events. The destroy functions accept NULL.
#pragma once

#include "platform/cuda_check.h"

// Non-blocking, so that nothing on the default stream can serialise it.
bool stream_create(cudaStream_t *stream, Error *error);
// Waits for the stream's work first, so that the caller can free what it used.
void stream_destroy(cudaStream_t stream, Error *error);

bool event_create(cudaEvent_t *event, unsigned flags, Error *error);
void event_destroy(cudaEvent_t event, Error *error);
bool event_seconds(cudaEvent_t start, cudaEvent_t end, double *seconds, Error *error);
