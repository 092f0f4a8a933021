// One way to allocate and free each kind of memory.
#pragma once

#include "gpu/device.h"
#include "host/team.h"

typedef enum { PAGEABLE_MEMORY, PINNED_MEMORY, DEVICE_MEMORY, MANAGED_MEMORY } MemoryKind;

typedef struct {
    char *data; // NULL when there is nothing to free.
    size_t bytes;
    MemoryKind kind;
    bool registered; // Pinned by cudaHostRegister rather than cudaHostAlloc.
} Buffer;

// Running out is ERROR_UNAVAILABLE, and names the kind of memory and the size. Pinned memory is
// mapped too, where the device can do that.
bool buffer_allocate(Buffer *buffer, MemoryKind kind, size_t bytes, const Gpu *gpu, Team team,
                     Error *error);
// Accepts a zeroed buffer. No queued work may still use it.
void buffer_free(Buffer *buffer, Error *error);
