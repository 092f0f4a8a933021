// One pipeline at one size and shape on one machine: all that a strategy knows of its task.
#pragma once

#include "gpu/memory.h"
#include "pipeline/arrays.h"

typedef struct {
    const memstrat_pipeline *pipeline;
    Arrays shape;
    Workload workload;
    Settings settings;
    uint64_t seed;
    const Gpu *gpu; // NULL when only the CPU is asked for.
    Team team;
    size_t free_device_bytes; // As the strategy is set up.
} Job;

// The plainest workload of so many elements: no extra work, one pass, all of the data.
Workload workload_of(const memstrat_pipeline *pipeline, size_t elements);

size_t job_bytes(const Job *job); // Of all inputs and outputs.
// What a strategy may allocate: free memory less a reserve for the driver, within --device-memory.
size_t job_device_budget(const Job *job);
// --threads, or all the allowed cores.
size_t job_threads(const Job *job);

// In both, `arrays` already points at element `first`.
memstrat_range job_range(const Job *job, const Arrays *arrays, size_t first, size_t count);
// Queues the kernel, once for each pass.
bool job_launch(const Job *job, const Arrays *arrays, size_t first, size_t count,
                cudaStream_t stream, Error *error);

// Arrays with a buffer each.
typedef struct {
    Arrays arrays;
    Buffer buffers[MAX_ARRAYS];
} Storage;

// On failure, storage_free releases the part that was allocated.
bool storage_allocate(Storage *storage, const Job *job, MemoryKind kind, size_t elements,
                      Error *error);
void storage_free(Storage *storage, Error *error);
