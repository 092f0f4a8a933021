// Facts about GPUs.
#pragma once

#include "gpu/check.h"
#include "record/record.h"

// Defined beside the runtime that the program is linked with.
extern const bool gpu_is_simulated;

typedef struct {
    Device facts;
    bool copies_in_batches; // Toolkit and driver both have cudaMemcpyBatchAsync.
} Gpu;

// Without a usable GPU, the error gives the cause and the cure.
bool gpu_count(size_t *count, Error *error);
// The strings are allocated from `memory`.
bool gpu_describe(size_t index, Arena *memory, Gpu *gpu, Error *error);
// Describes the device and makes it the calling thread's.
bool gpu_open(size_t index, Arena *memory, Gpu *gpu, Error *error);
bool gpu_free_memory(size_t *bytes, Error *error);
