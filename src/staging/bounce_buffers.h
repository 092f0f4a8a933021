// Staging as a copy of its own, between device memory and host memory of any kind.
#pragma once

#include "platform/memory.h"
#include "staging/ring.h"

// Zero it, and keep it where it is.
typedef struct {
    Buffer pinned;
    size_t slot_bytes;
    StagingRing ring;
    bool cuda_only_on_caller; // The owner may set it.
} BounceBuffers;

// The pinned memory that suits copies of up to so many bytes.
size_t bounce_bytes_for(size_t bytes);
// After a failure too, call bounce_destroy.
bool bounce_create(BounceBuffers *bounce, const Gpu *gpu, size_t threads, size_t largest_copy,
                   Error *error);
// Accepts a zeroed struct.
void bounce_destroy(BounceBuffers *bounce, Error *error);
// Frees what is left of it after its GPU was reset.
void bounce_abandon(BounceBuffers *bounce);

// Copies after the stream's earlier work and before its later work, and returns when the host's
// side may be used. The GPU must be current.
bool bounce_copy(BounceBuffers *bounce, const Copies *copies, enum cudaMemcpyKind kind,
                 cudaStream_t stream, size_t threads, Error *error);
bool bounce_copy_strided(BounceBuffers *bounce, void *device, const Strided *host,
                         enum cudaMemcpyKind kind, cudaStream_t stream, size_t threads,
                         Error *error);
// Copies by the driver. It refuses memory that is pinned in part, which gets bounce buffers for
// this one copy.
bool copy_and_wait(const Gpu *gpu, const Copies *copies, bool partly_pinned,
                   enum cudaMemcpyKind kind, cudaStream_t stream, Error *error);
