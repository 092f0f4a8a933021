// What client.c needs of a GPU. The files that supply it may change; the client may not.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define GPU_IN_TUNINGS "simulator__discrete_"

struct CUstream_st;
struct memstrat_range;

bool gpu_is_there(void);
void *gpu_allocate(size_t bytes);
void gpu_free(void *memory);
int gpu_launch(void (*kernel)(const struct memstrat_range *range),
               const struct memstrat_range *range, struct CUstream_st *stream);
// For a kernel: where the bytes behind one of its pointers are. NULL if it may not touch them.
void *gpu_bytes(const void *pointer, size_t bytes, bool writing);
// Whether no rule of CUDA was broken, and nothing leaked.
bool gpu_was_treated_well(void);
