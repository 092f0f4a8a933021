// Queues copies between pinned and device memory, on a copy engine or as a kernel.
#pragma once

#include "base/arrays.h"
#include "platform/device.h"

// Each by cudaMemcpyAsync, in pieces of `piece` bytes unless that is 0.
bool copy_each(const Copies *copies, enum cudaMemcpyKind kind, size_t piece, cudaStream_t stream,
               Error *error);
// As one batch where the GPU can, which spares the engine a pause between them. Not for a stream
// that is being captured.
bool upload_batch(const Gpu *gpu, Copies *copies, cudaStream_t stream, Error *error);
// Both lists in one kernel; either may be NULL. Host addresses are those that the GPU maps.
bool copy_by_kernel(const Gpu *gpu, const Copies *uploads, const Copies *downloads,
                    cudaStream_t stream, Error *error);
