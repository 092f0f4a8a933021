// What saxpy, blur, dot, lookup and solver compute, for both the kernels and the host. Each rounds
// in the same order on both sides, so that all but dot's sum match bit for bit.
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define FORMULA __host__ __device__ static inline
#else
#define FORMULA static inline
#endif

enum { BLUR_WIDTH = 1024, BLUR_RADIUS = 2, LOOKUP_ENTRIES = 1 << 18 };

FORMULA float saxpy_of(float x, float y) {
    return fmaf(2.5F, x, y);
}

// One damped step toward the root of u^3 = f.
FORMULA float solver_step(float f, float u) {
    return fmaf(0.05F, fmaf(-u * u, u, f), u);
}

FORMULA ptrdiff_t clamped(ptrdiff_t value, ptrdiff_t least, ptrdiff_t most) {
    ptrdiff_t raised = value < least ? least : value;
    return raised > most ? most : raised;
}

// Where the row `offset` away lies, in floats. Beyond the image's ends, its edge is repeated.
FORMULA ptrdiff_t blur_row(ptrdiff_t offset, size_t rows_above, size_t rows_below) {
    return BLUR_WIDTH * clamped(offset, -(ptrdiff_t)rows_above, (ptrdiff_t)rows_below);
}

#define BLUR_SCALE (1.0F / ((2 * BLUR_RADIUS + 1) * (2 * BLUR_RADIUS + 1)))
