// An array in host memory whose items need not lie side by side, seen as the bytes that it would
// have if they did, in row-major order.
#pragma once

#include "base/common.h"

enum { MAX_STRIDED_AXES = 64 };

typedef struct {
    char *data;
    size_t bytes;
    size_t run;  // Bytes that lie side by side.
    size_t axes; // That lead from run to run, the innermost first; none for a contiguous array.
    size_t lengths[MAX_STRIDED_AXES];
    ptrdiff_t strides[MAX_STRIDED_AXES];
} Strided;

// One item, which is also how a contiguous array is described.
void strided_begin(Strided *array, const void *data, size_t bytes);
// Repeats all that it holds so far. There is room for MAX_STRIDED_AXES of these.
void strided_add_outer_axis(Strided *array, size_t length, ptrdiff_t stride);

// Copy `bytes` of it, from `offset` on, to and from memory in which they lie side by side.
void strided_gather(const Strided *array, size_t offset, char *packed, size_t bytes);
void strided_scatter(const Strided *array, size_t offset, const char *packed, size_t bytes);
