// Facts about GPUs, and which of them is current.
#pragma once

#include "base/arena.h"
#include "gpu/check.h"
#include "model/device.h"

// Defined beside the runtime that the program is linked with.
extern const bool gpu_is_simulated;

// Every fast path asks here first.
typedef struct {
    Device facts;
    bool copies_in_batches;      // cudaMemcpyBatchAsync exists, and is safe on registered memory.
    bool registering_is_pinning; // Registered memory is as good as that from cudaHostAlloc.
    bool discards;               // Toolkit, driver and every GPU can discard managed pages.
} Gpu;

// Without a usable GPU, the error gives the cause and the cure.
bool gpu_count(size_t *count, Error *error);
// The strings are allocated from `memory`.
bool gpu_describe(size_t index, Arena *memory, Gpu *gpu, Error *error);
// On an integrated GPU, this is what the host has available.
bool gpu_free_memory(const Gpu *gpu, size_t *bytes, Error *error);

// Makes a GPU the calling thread's until gpu_leave, which is called whatever is returned. `gpu` may
// be NULL.
bool gpu_enter(const Gpu *gpu, int *previous, Error *error);
void gpu_leave(int previous, Error *error);
