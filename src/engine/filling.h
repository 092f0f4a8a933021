// Puts host arrays in the state that a run starts from.
#pragma once

#include "engine/job.h"

enum { NO_POISON = -1 };

typedef struct {
    uint64_t seed;        // For the pipeline's `fill`.
    int poison;           // The byte that outputs get, or NO_POISON.
    const Arrays *sample; // If not NULL, inputs are copied from here instead.
} Filling;

// The inputs and in-place outputs of one range, on this thread. Without a sample or `fill`, zeros.
void fill_range(const Job *job, const Arrays *part, const Filling *filling);
// The same on all threads, and the outputs are poisoned.
void fill_arrays(const Job *job, const Arrays *host, const Filling *filling);
void fill_constants(const Job *job, const Arrays *host, const Filling *filling);

// How many threads to fill or check `count` elements with.
size_t workers_for_elements(const Job *job, size_t count);
