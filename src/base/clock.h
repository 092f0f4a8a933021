// The monotonic clock that times every run.
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline double seconds_since(int64_t start) {
    return (double)(clock_now() - start) / 1e9;
}
