// Vector add's host loops, compiled once for each instruction set.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;
    // Values in [-1, 1] that depend on `key` and on the position, counted from `position`.
    void (*fill)(float *values, size_t count, uint32_t position, uint32_t key);
    // `non_temporal` asks for streaming stores, for an output that would only flush the cache.
    void (*add)(const float *a, const float *b, float *c, size_t count, unsigned work,
                bool non_temporal);
} HostLoops;

// The loops that this CPU can run, fastest first, up to a NULL name. The last are portable C.
const HostLoops *host_loops(void);
