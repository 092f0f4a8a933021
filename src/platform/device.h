// Facts about GPUs, and which of them is current.
#pragma once

#include "base/arena.h"
#include "base/device_facts.h"
#include "platform/cuda_check.h"

// These three are defined beside the runtime that the program is linked with.
extern const bool gpu_is_simulated;
// Whether anything in this process may have started CUDA. Asking does not start it.
bool gpu_driver_is_loaded(void);
// CUDA's number for the allocation or registration that holds it, or 0. None is used twice.
uint64_t gpu_allocation_id(const void *address);

// Every fast path asks here first.
typedef struct {
    Device facts;
    bool copies_in_batches; // cudaMemcpyBatchAsync exists, and is safe on registered memory.
    bool fork_keeps_pins;
    bool registering_is_pinning; // Registered memory is as good as that from cudaHostAlloc.
    bool discards;               // Toolkit, driver and every GPU can discard managed pages.
} Gpu;

// Fails in the child of a process in which memstrat had started CUDA. No CUDA call may be made
// there.
bool gpu_check_fork(Error *error);
// gpu_count where it has not yet succeeded, and else only gpu_check_fork.
bool gpu_note_use(Error *error);
// Without a usable GPU, the error gives the cause and the fix.
bool gpu_count(size_t *count, Error *error);
// The strings are allocated from `memory`.
bool gpu_describe(size_t index, Arena *memory, Gpu *gpu, Error *error);
bool gpu_describe_current(Arena *memory, Gpu *gpu, Error *error);
// On an integrated GPU, this is what the host has available.
bool gpu_free_memory(const Gpu *gpu, size_t *bytes, Error *error);

// Makes a GPU the calling thread's until gpu_leave, which is called whatever is returned. `gpu` may
// be NULL.
bool gpu_enter(const Gpu *gpu, int *previous, Error *error);
void gpu_leave(int previous, Error *error);
// For a worker, which keeps the GPU, as going back to device 0 would start a context there. Its
// capture mode stays relaxed too.
bool gpu_adopt(const Gpu *gpu, Error *error);

// Between these two, the thread may free, poll and wait without spoiling a graph that any thread of
// the program is recording.
enum cudaStreamCaptureMode gpu_relax_capture(Error *error);
void gpu_restore_capture_mode(enum cudaStreamCaptureMode before, Error *error);
