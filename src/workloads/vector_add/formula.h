// What vector add computes, for both the kernel and the host:
//
//   x = a[i] + b[i];  `work` times: x = fma(x, WORK_FACTOR, b[i]);  c[i] = x
//
// in the blocks that --touch selects, and c[i] = 0 without reading a or b in the rest.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define BOTH_SIDES __host__ __device__
#else
#define BOTH_SIDES
#endif

// Just short of -1: x stays near its inputs, and still depends on a[i] after a million steps.
#define WORK_FACTOR (-(1.0F - 1.0F / 262144))

// 64 KiB, which is about what one fault on managed memory brings over.
#define TOUCH_BLOCK ((size_t)16384)

static inline uint32_t touch_threshold(double touch) {
    return (uint32_t)(touch * UINT32_MAX);
}

// Multiples of the golden ratio scatter the blocks, yet hold any long run of them to the share.
BOTH_SIDES static inline bool is_touched(size_t element, uint32_t threshold) {
    return (uint32_t)(element / TOUCH_BLOCK) * 0x9E3779B9U <= threshold;
}
