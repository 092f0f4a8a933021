// A strategy is a table of functions, called in this order:
//   check, setup, tune, { prepare, run } for each run, teardown
// Only `run` is timed as a run; `setup` and `tune` count as set-up. Between `prepare` and `run` the
// driver writes the inputs and poisons the outputs in `host`, and afterwards it checks them there.
#pragma once

#include "pipeline/job.h"
#include "pipeline/phases.h"

typedef struct {
    size_t device_bytes;     // The least that will do.
    size_t extra_host_bytes; // Beyond the data itself.
} Needs;

// A strategy that has been set up for a job.
typedef struct {
    const Job *job;
    void *state;  // The strategy's own: Strategy.state_size bytes, zeroed.
    Storage host; // The data as the program sees it. The driver frees it after `teardown`.
    Phases phases;
    // For the record:
    Plan plan;
    size_t threads;
    size_t device_bytes;
} Instance;

typedef struct {
    size_t state_size;
    // Can it run here? If not, ERROR_UNAVAILABLE says why. Allocates nothing.
    bool (*check)(const Job *job, Needs *needs, Error *error);
    bool (*setup)(Instance *self, Error *error);
    // Optional. Called once the inputs hold valid data.
    bool (*tune)(Instance *self, Error *error);
    // Optional. Leaves nothing on the GPU that would help the next run or hide its mistakes: fills
    // device outputs with the byte `poison`.
    bool (*prepare)(Instance *self, int poison, Error *error);
    // Returns when the whole output is in host memory.
    bool (*run)(Instance *self, Error *error);
    // Optional. Accepts a partial set-up, and waits for queued work.
    void (*teardown)(Instance *self, Error *error);
} Strategy;

// For `prepare`. It waits, because a memset does not order itself before non-blocking streams.
static inline bool poison_device_buffer(const Buffer *buffer, int poison, Error *error) {
    return CUDA_OK(error, cudaMemset(buffer->data, poison, buffer->bytes)) &&
           CUDA_OK(error, cudaStreamSynchronize(NULL));
}
