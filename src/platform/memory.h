// Allocates and frees malloc, pinned and device memory.
#pragma once

#include "platform/device.h"

// Knows how to free itself, so that whoever allocates decides.
typedef struct Buffer {
    char *data; // NULL when there is nothing to free.
    size_t bytes;
    void (*release)(void *data, Error *error);
} Buffer;

// CUDA_OK for an allocation. Running out is ERROR_UNAVAILABLE, and names the `kind` of memory and
// the size.
#define ALLOCATED(error, call, kind, bytes) allocated(error, call, #call, HERE, kind, bytes)
bool allocated(Error *error, cudaError_t code, const char *call, const char *place,
               const char *kind, size_t bytes);
// For memory from cudaMalloc or cudaMallocManaged, and from cudaHostAlloc.
void release_by_cuda_free(void *data, Error *error);
void release_by_free_host(void *data, Error *error);

// For cudaHostAlloc: mapped too, where the device can do that.
static inline unsigned pinned_flags(const Gpu *gpu) {
    return cudaHostAllocPortable | (gpu->facts.maps_host_memory ? cudaHostAllocMapped : 0);
}

bool pageable_allocate(Buffer *buffer, size_t bytes, Error *error);
bool device_allocate(Buffer *buffer, size_t bytes, Error *error);
// It leaves the buffer empty where that is not possible, or not worth it.
bool try_pinning_huge_pages(Buffer *buffer, size_t bytes, const Gpu *gpu, size_t threads,
                            Error *error);
// That, or else cudaHostAlloc.
bool pinned_allocate(Buffer *buffer, size_t bytes, const Gpu *gpu, size_t threads, Error *error);
// The same, where it can, in pages that a forked child gets a copy of. It would share those of
// cudaHostAlloc with its parent.
bool pinned_allocate_private(Buffer *buffer, size_t bytes, const Gpu *gpu, size_t threads,
                             Error *error);
// Spares each fork the copying of pinned pages that no child will need.
void pinned_hide_from_children(const Buffer *buffer);
// Frees what is left of pinned memory after its GPU was reset.
void pinned_abandon(Buffer *buffer);
// For pins.c, which counts who holds it. `buffer_free` then only unregisters.
bool host_register(Buffer *buffer, void *data, size_t bytes, const Gpu *gpu, Error *error);
// Accepts a zeroed buffer. No queued work may still use it.
void buffer_free(Buffer *buffer, Error *error);

// Fills device memory with a byte, and waits: a memset is not ordered before non-blocking streams.
bool device_fill(const Buffer *buffer, int byte, Error *error);

// The address at which kernels reach pinned memory; NULL if they cannot.
bool mapped_address(const Gpu *gpu, void *pinned, char **address, Error *error);
