// All that differs from one execution to the next, as a strategy is handed it: the arrays with
// their count, first element and arguments, what kind of memory they are, and where the GPU sees
// them.
#pragma once

#include "base/strategies.h"
#include "engine/job.h"

typedef struct {
    Arrays host;
    Arrays mapped;  // The GPU's addresses; NULL for an array that is not pinned.
    unsigned kinds; // A bit for the MemoryKind of each array that is cut.
    MemoryKind kind[MAX_ARRAYS];
    // The roles of the arrays that begin in pinned memory and run beyond it, which cudaMemcpy
    // refuses. They count as pageable memory.
    Role partly_pinned;
    uint64_t constants; // The caller's name for their contents, or 0.
} Execution;

// Refuses NULL and outputs that overlap another array. It calls no CUDA function.
bool arrays_check(const Arrays *host, Error *error);
// Whether one of two executions of a pipeline writes what the other uses.
bool arrays_conflict(const Arrays *a, const Arrays *b);
// Asks CUDA what each array is, and refuses device memory.
bool execution_classify(const Job *job, const Arrays *host, Execution *execution, Error *error);
// PAGEABLE_MEMORY for a mixture.
MemoryKind execution_memory(const Execution *execution);
// Whether those with one of the roles are at the same addresses.
bool same_arrays(const Arrays *a, const Arrays *b, Role roles);
