// Records queued work in a CUDA graph, which later costs one launch instead of many.
#pragma once

#include "platform/cuda_check.h"

typedef bool (*QueueWork)(void *context, Error *error);

// Records what `queue` puts on `stream`. Work that cannot be recorded is no error: nothing has
// run, and `*graph` is NULL.
bool graph_record(cudaGraphExec_t *graph, cudaStream_t stream, QueueWork queue, void *context,
                  Error *error);
// Accepts NULL.
void graph_destroy(cudaGraphExec_t *graph, Error *error);
