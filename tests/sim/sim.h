// A simulator for the CUDA runtime, for checking logic without a GPU. It says nothing about speed.
//
// It keeps device memory where the host cannot reach it, defers queued work and runs it in
// adversarial but legal orders, tracks where each managed page lives, and refuses calls that break
// CUDA's documented rules. docs/testing.md lists the variables that configure it.
#pragma once

#include "memstrat/memstrat.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

// Mistakes that the simulator can make on its caller's behalf, to show that the tests notice.
typedef enum {
    PLANT_NOTHING,
    PLANT_DROPPED_WAIT,     // cudaStreamWaitEvent does nothing on stream number `planted_stream`.
    PLANT_DROPPED_SYNC,     // Non-blocking streams and polled events always seem done.
    PLANT_WRONG_OFFSET,     // Uploads take their data one byte late.
    PLANT_MISSING_DOWNLOAD, // Downloads do nothing.
    PLANT_STALE_INPUTS,     // Uploads to a place that already had one do nothing.
    PLANT_EAGER_DISCARD,    // A discard takes the pages around its range too.
    PLANT_DROPPED_PREFETCH, // Prefetches to the host do nothing.
} Plant;

typedef struct {
    const char *device; // NULL for "discrete".
    size_t gpus;        // 0 for 1.
    size_t odd_gpu;     // The one that `oddity` applies to.
    const char *oddity; // "narrow", "throttled", "shared", "mig", "faulty" or "no-nvml"; or NULL.
    size_t memory;      // Of each GPU; 0 for 8 GiB.
    size_t pinned;      // 0 for no limit.
    uint64_t seed;
    size_t fail_call; // From 1; 0 for none.
    int fail_code;    // 0 for cudaErrorUnknown.
    bool no_tracing;
    bool launch_blocking;
    bool records_globally; // The program may, as PyTorch does. memstrat itself must not.
    Plant plant;
    size_t planted_stream; // From 0, in order of creation among those that exist.
    // Rates of the made-up clock, in bytes a nanosecond.
    size_t link_rate;     // 0 for 16.
    size_t host_rate;     // Of one host thread, in trials; 0 for 8.
    size_t pageable_rate; // Of the driver's own staging of pageable memory; 0 for no delay.
} SimConfig;

// Replaces the configuration from the environment, and resets the counters and any sticky error.
void sim_configure(SimConfig config);

// Moves the made-up clock on, for a test's host function that is to seem costly.
void sim_spend_ns(uint64_t duration_ns);

typedef struct {
    size_t calls;
    const char *failed_call; // The one that `fail_call` hit.
    size_t violations;
    char first_violation[200];
    size_t uploaded; // Bytes, by copies.
    size_t downloaded;
    size_t migrated_up; // Bytes of managed pages.
    size_t migrated_down;
    size_t faults; // Pages among those that moved because they were touched, not prefetched.
    size_t thrashing_faults; // Faults on pages that the driver had marked as thrashing.
    size_t discarded;
    size_t mapped_read; // Bytes of host memory that kernels reached through sim_reach.
    size_t mapped_written;
    size_t pageable_async; // Copies that could not overlap anything.
    size_t graph_launches;
    size_t allocations; // Of memory, streams, events and graphs.
    size_t peak_device_bytes;
    size_t managed_allocations;
    size_t live_objects; // Allocations, streams and events.
    size_t queued;
} SimCounters;

SimCounters sim_counters(void);

// Managed memory moves in pages of this size. It is a multiple of any host's own.
#define SIM_PAGE ((size_t)65536)
size_t sim_managed_bytes_on_device(const void *allocation);
// Of a coherent device. It knows what was prefetched, and what kernels reached through sim_reach.
size_t sim_pageable_bytes_on_device(void);

// Queues a "kernel", which is C code that reaches memory only through sim_reach.
typedef void (*SimKernel)(const memstrat_range *range);
int sim_launch(SimKernel kernel, const memstrat_range *range, struct CUstream_st *stream);
// For a kernel: where the bytes behind a GPU's pointer really are. NULL, and a violation, if the
// GPU may not touch them.
void *sim_reach(const void *pointer, size_t bytes, bool writing);
// Queues a kernel that copies bytes.
int sim_launch_copy(void *to, const void *from, size_t bytes, struct CUstream_st *stream);

// For kernel_shim.h: queues real kernel code. Each word of its arguments that is a GPU's pointer is
// replaced by one at which the host reaches the same bytes. A failure is left for cudaGetLastError.
typedef size_t (*SimCode)(void *arguments); // Returns how many multiply-adds it made.
void sim_launch_code(const char *name, SimCode code, const void *arguments, size_t bytes,
                     size_t threads, struct CUstream_st *stream);

#ifdef __cplusplus
}
#endif
