// The calls whose form depends on the toolkit's version, and every call on managed memory.
#pragma once

#include "gpu/device.h"

// False under -DMEMSTRAT_MANAGED=OFF, when the three calls below only return an error.
extern const bool managed_is_built;

cudaError_t managed_allocate(void **data, size_t bytes);
// `device` may be cudaCpuDeviceId.
cudaError_t managed_prefetch_to(int device, const void *data, size_t bytes, cudaStream_t stream);
cudaError_t managed_prefer(int device, const void *data, size_t bytes);

enum { MAX_BATCH = 8 };

typedef struct {
    void *to[MAX_BATCH];
    void *from[MAX_BATCH];
    size_t bytes[MAX_BATCH];
    size_t count;
} Copies;

// Queues each copy by cudaMemcpyAsync.
bool copy_each(const Copies *copies, enum cudaMemcpyKind kind, cudaStream_t stream, Error *error);
// Queues uploads as one batch where the GPU can, which spares the engine a pause between them.
bool upload_batch(const Gpu *gpu, Copies *copies, cudaStream_t stream, Error *error);
