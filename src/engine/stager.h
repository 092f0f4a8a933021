// Staging as a copy of its own, between device memory and host memory of any kind.
#pragma once

#include "engine/conveyor.h"
#include "gpu/memory.h"

// Zero it, and keep it where it is.
typedef struct {
    Buffer pinned;
    size_t slot_bytes;
    Conveyor conveyor;
} Stager;

// The pinned memory that suits copies of up to so many bytes.
size_t stager_bytes_for(size_t bytes);
// After a failure too, call stager_destroy.
bool stager_create(Stager *stager, const Gpu *gpu, size_t threads, size_t largest_copy,
                   Error *error);
// Accepts a zeroed struct.
void stager_destroy(Stager *stager, Error *error);
// Frees what is left of it after its GPU was reset.
void stager_abandon(Stager *stager);

// Copies after the stream's earlier work and before its later work, and returns when the host's
// side may be used. The GPU must be current.
bool stager_copy(Stager *stager, const Copies *copies, enum cudaMemcpyKind kind,
                 cudaStream_t stream, size_t threads, Error *error);
bool stager_copy_strided(Stager *stager, void *device, const Strided *host,
                         enum cudaMemcpyKind kind, cudaStream_t stream, size_t threads,
                         Error *error);
// The same through a stager that lasts for this one copy, which it waits for.
bool stage_once(const Gpu *gpu, const Copies *copies, enum cudaMemcpyKind kind, cudaStream_t stream,
                Error *error);
