// What keeps a result from being faster.
#pragma once

#include "results/record.h"

typedef enum {
    CAUSE_UNKNOWN,
    CAUSE_LINK,
    CAUSE_KERNEL,
    CAUSE_LAUNCHES,
    CAUSE_CPU,
    CAUSE_REPEATED_READS, // Every pass crosses PCIe again.
    CAUSE_NO_OVERLAP,
    CAUSE_HOST_COPIES,
    CAUSE_PAGE_FAULTS,
    CAUSE_DUPLEX, // The two directions slow each other.
    CAUSE_MEMORY, // Of an integrated GPU, which has no PCIe.
    CAUSE_ENDS,   // The first upload and the last download overlap with nothing.
    CAUSE_COUNT,
} Cause;

extern const char *const cause_names[CAUSE_COUNT];

Cause cause_of(const Case *one, const Result *result);
// The coarser answer: "link", "kernel", "launch latency" or "host"; NULL if unknown.
const char *limited_by(const Case *one, Cause cause);
