// Kernels that copy between mapped host memory and device memory. They beat the copy engines on
// small jobs, and on data that is still in the CPU's caches.
#pragma once

#include "memstrat/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { COPY_BLOCK = 256, COPY_WIDEST_WORD = 16 };

// It moves in the widest words that both addresses are aligned for, and then single bytes.
typedef struct {
    char *to;
    const char *from;
    size_t bytes;
    size_t end_word; // Counted over this segment and those before it.
} CopySegment;

typedef struct {
    size_t up_words;
    size_t down_words;
    CopySegment up[2 * MEMSTRAT_MAX_ARRAYS];
    CopySegment down[MEMSTRAT_MAX_ARRAYS];
} CopyTask;

// What the kernels' names contain, by which a trace tells them from the pipeline's.
#define COPY_KERNEL_UP "memstrat_copy_up"
#define COPY_KERNEL_DOWN "memstrat_copy_down"
#define COPY_KERNEL_BOTH "memstrat_copy_both"

// Returns a cudaError_t. A task of no words is an empty launch.
int copy_kernel_launch(const CopyTask *task, unsigned blocks, struct CUstream_st *stream);

#ifdef __cplusplus
}
#endif
