// What the link and the kernel can do alone: the floor that strategies are held against.
#pragma once

#include "measure/measure.h"
#include "pipeline/job.h"

enum { LIMIT_SAMPLES_A_ROUND = 11 };

typedef enum { ALONE_UP, ALONE_KERNEL, ALONE_DOWN, DUPLEX, LATENCY, LIMIT_COUNT } Limit;

typedef struct {
    double seconds[LIMIT_COUNT][MAX_ROUNDS * LIMIT_SAMPLES_A_ROUND];
    size_t count;
    bool kernel_in_cache;
} LimitSamples;

// Adds one round of samples.
bool limits_sample(const Job *job, const Sampling *sampling, LimitSamples *samples, Error *error);
// The medians. Reorders the samples.
Limits limits_from(LimitSamples *samples);

// The --work at which the kernel takes as long as the upload, to two digits.
bool balance_work(const Job *job, size_t *work, Error *error);
