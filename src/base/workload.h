// How much there is to do in one execution.
#pragma once

#include "base/common.h"

#define MAX_ELEMENTS ((size_t)1 << 44)
#define MAX_JOB_BYTES ((size_t)1 << 62)

enum { MAX_PASSES = 10000, MAX_STEPS = 1000000 };

typedef struct {
    size_t elements;
    size_t work;
    bool balanced; // `work` was calibrated to make the kernel as long as the upload.
    size_t passes;
    double touch;
    size_t element_bytes;  // Of the widest array, which is what --size means.
    size_t input_bytes;    // Uploaded for one element, over all the arrays.
    size_t output_bytes;   // Downloaded for one element.
    size_t in_place_bytes; // Counted in both of those.
    size_t steps;
    size_t host_every; // 0 without host steps.
    double host_share;
    size_t in_flight; // 0 unless executions overlap, as frames.
    // Of whole arrays. All are 0 unless the arrays have their own lengths, and then the bytes for
    // one element say nothing about them.
    size_t largest_array_bytes;
    size_t total_input_bytes;
    size_t total_output_bytes;
    size_t total_in_place_bytes;
} Workload;

static inline bool has_own_lengths(const Workload *workload) {
    return workload->largest_array_bytes > 0;
}

// Of the kernel, on each range.
static inline size_t workload_launches(const Workload *workload) {
    return workload->passes * max_size(1, workload->steps);
}

// The host takes none after the last launch.
static inline size_t workload_host_turns(const Workload *workload) {
    return workload->host_every ? (workload_launches(workload) - 1) / workload->host_every : 0;
}
