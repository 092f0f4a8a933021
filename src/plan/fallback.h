// Notices when a plan that computes on the CPU has fallen behind the GPU, because the host has
// become busy or smaller since the trials.
#pragma once

#include "base/common.h"

typedef struct {
    double gpu_element_s; // In the trials; 0 for a plan that never falls back.
    size_t elements;      // Of the plan.
    size_t slow_runs;
    double slow_element_s;
    size_t runs_left; // On the GPU, before the CPU is tried again.
} Fallback;

static inline bool fallback_is_on(const Fallback *fallback) {
    return fallback->runs_left > 0;
}

// Takes in the time of a run, which was on the GPU if fallback_is_on.
void fallback_note(Fallback *fallback, size_t count, double seconds);
