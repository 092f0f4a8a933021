// Host arrays as a strategy is handed them: what kind of memory they are, and where the GPU sees
// them.
#pragma once

#include "engine/job.h"
#include "gpu/memory.h"
#include "model/strategies.h"

typedef struct {
    Arrays host;
    Arrays mapped;  // The GPU's addresses; NULL for an array that is not pinned.
    unsigned kinds; // A bit for the MemoryKind of each array that is cut.
    MemoryKind kind[MAX_ARRAYS];
} Buffers;

// Refuses NULL and outputs that overlap another array. It calls no CUDA function.
bool buffers_check(const Arrays *host, Error *error);
// Asks CUDA what each array is, and refuses device memory.
bool buffers_classify(const Job *job, const Arrays *host, Buffers *buffers, Error *error);
// MALLOC_MEMORY for a mixture.
MemoryKind buffers_kind(const Buffers *buffers);
bool same_arrays(const Arrays *a, const Arrays *b);

// Arrays with a buffer each.
typedef struct {
    Arrays arrays;
    Buffer buffers[MAX_ARRAYS];
} OwnedArrays;

typedef bool (*Allocate)(Buffer *buffer, size_t bytes, const Job *job, Error *error);

bool allocate_malloc(Buffer *buffer, size_t bytes, const Job *job, Error *error);
bool allocate_pinned(Buffer *buffer, size_t bytes, const Job *job, Error *error);
bool allocate_device(Buffer *buffer, size_t bytes, const Job *job, Error *error);

// Allocates the arrays that have one of the roles. After a failure too, call arrays_free.
bool arrays_allocate(OwnedArrays *owned, const Job *job, Role roles, Allocate allocate,
                     Error *error);
void arrays_free(OwnedArrays *owned, Error *error);
