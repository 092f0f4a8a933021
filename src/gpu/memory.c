#include "gpu/memory.h"

#include "base/format.h"
#include "gpu/compat.h"

#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE (2 * MIB)

static bool no_room(const Buffer *buffer, Error *error) {
    static const char *const kinds[] = {"host", "pinned host", "device", "managed"};
    return FAIL(error, ERROR_UNAVAILABLE, "could not allocate %s (%zu bytes) of %s memory",
                format_bytes(buffer->bytes).text, buffer->bytes, kinds[buffer->kind]);
}

static bool allocated(const Buffer *buffer, cudaError_t code, const char *call, Error *error) {
    if (code == cudaErrorMemoryAllocation) {
        (void)cudaGetLastError(); // Or the next kernel launch would report it as its own.
        return no_room(buffer, error);
    }
    return cuda_ok(error, code, call);
}

// Huge pages that all the threads fault in at once, and that are then registered, copy as fast as
// memory from cudaHostAlloc and are ready several times sooner. *code is cudaHostRegister's.
static void *pin_huge_pages(size_t bytes, unsigned flags, Team team, cudaError_t *code) {
    size_t whole_pages = round_up(bytes, HUGE_PAGE);
    void *data = aligned_alloc(HUGE_PAGE, whole_pages);
    if (!data) {
        *code = cudaErrorMemoryAllocation;
        return NULL;
    }
    (void)madvise(data, whole_pages, MADV_HUGEPAGE); // A hint: small pages work too.
    team_touch(team, data, bytes);
    *code = cudaHostRegister(data, bytes, flags);
    if (*code != cudaSuccess) {
        free(data);
        return NULL;
    }
    return data;
}

static bool allocate_pinned(Buffer *buffer, const Device *device, Team team, void **data,
                            Error *error) {
    bool mapped = device->maps_host_memory;
    if (device->registers_host_memory && buffer->bytes >= HUGE_PAGE) {
        cudaError_t code = cudaSuccess;
        *data = pin_huge_pages(buffer->bytes, mapped ? cudaHostRegisterMapped : 0, team, &code);
        buffer->registered = true;
        return allocated(buffer, code, "cudaHostRegister", error);
    }
    cudaError_t code = cudaHostAlloc(data, buffer->bytes, mapped ? cudaHostAllocMapped : 0);
    return allocated(buffer, code, "cudaHostAlloc", error);
}

bool buffer_allocate(Buffer *buffer, MemoryKind kind, size_t bytes, const Gpu *gpu, Team team,
                     Error *error) {
    *buffer = (Buffer){.bytes = bytes, .kind = kind};
    void *data = NULL;
    bool ok = false;
    switch (kind) {
    case PAGEABLE_MEMORY:
        data = malloc(bytes);
        ok = data || no_room(buffer, error);
        break;
    case PINNED_MEMORY:
        ok = allocate_pinned(buffer, &gpu->facts, team, &data, error);
        break;
    case DEVICE_MEMORY:
        ok = allocated(buffer, cudaMalloc(&data, bytes), "cudaMalloc", error);
        break;
    case MANAGED_MEMORY:
        ok = allocated(buffer, managed_allocate(&data, bytes), "cudaMallocManaged", error);
        break;
    }
    buffer->data = ok ? data : NULL;
    return ok;
}

void buffer_free(Buffer *buffer, Error *error) {
    if (!buffer->data) {
        return;
    }
    if (buffer->kind == PAGEABLE_MEMORY) {
        free(buffer->data);
    } else if (buffer->registered) {
        CUDA_OK(error, cudaHostUnregister(buffer->data));
        free(buffer->data);
    } else if (buffer->kind == PINNED_MEMORY) {
        CUDA_OK(error, cudaFreeHost(buffer->data));
    } else {
        CUDA_OK(error, cudaFree(buffer->data));
    }
    *buffer = (Buffer){0};
}
