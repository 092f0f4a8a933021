// The host's half of staging: copying between pageable memory and a bounce buffer.
#pragma once

#include "base/common.h"

// memcpy for a destination that will not be read soon. Where the CPU has streaming stores, they
// spare it from first reading each line that it is about to overwrite.
void copy_non_temporal(void *destination, const void *source, size_t bytes);

// memcpy that leaves the destination in the cache which all cores share, where a GPU reads it at
// full speed and main memory is spared a write and a read. It needs Intel's CLDEMOTE.
bool can_demote(void);
void copy_and_demote(void *destination, const void *source, size_t bytes);

// How many huge pages it spans, if it seems to be untouched and is large enough to matter; else 0.
size_t pages_to_make(const void *memory, size_t bytes);
// Has the system provide one of so many shares of those pages. It changes no contents, so it may
// run beside writes.
void pages_make(void *memory, size_t bytes, size_t share, size_t shares);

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
