#include "platform/memory.h"

#include "base/format.h"
#include "platform/shares.h"
#include "platform/system.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

bool allocated(Error *error, cudaError_t code, const char *call, const char *place,
               const char *kind, size_t bytes) {
    if (code != cudaErrorMemoryAllocation) {
        return cuda_ok(error, code, call, place);
    }
    (void)cudaGetLastError(); // Or the next kernel launch would report it as its own.
    return FAIL(error, ERROR_UNAVAILABLE, "could not allocate %s (%zu bytes) of %s memory",
                format_bytes(bytes).text, bytes, kind);
}

static void release_by_free(void *data, Error *error) {
    (void)error;
    free(data);
}

void release_by_cuda_free(void *data, Error *error) {
    CUDA_OK(error, cudaFree(data));
}

void release_by_free_host(void *data, Error *error) {
    CUDA_OK(error, cudaFreeHost(data));
}

static void unregister(void *data, Error *error) {
    CUDA_OK(error, cudaHostUnregister(data));
}

// The heap may give these pages to somebody whose children need them.
static void free_own_pages(void *data) {
    size_t page = (size_t)getpagesize();
    (void)madvise(data, malloc_usable_size(data) / page * page, MADV_KEEPONFORK);
    free(data);
}

static void unregister_and_free(void *data, Error *error) {
    unregister(data, error);
    free_own_pages(data);
}

bool pageable_allocate(Buffer *buffer, size_t bytes, Error *error) {
    *buffer = (Buffer){malloc(bytes), bytes, release_by_free};
    return buffer->data ||
           FAIL(error, ERROR_UNAVAILABLE, "could not allocate %s (%zu bytes) of host memory",
                format_bytes(bytes).text, bytes);
}

bool device_allocate(Buffer *buffer, size_t bytes, Error *error) {
    void *data = NULL;
    bool ok = ALLOCATED(error, cudaMalloc(&data, bytes), "device", bytes);
    *buffer = (Buffer){ok ? data : NULL, bytes, release_by_cuda_free};
    return ok;
}

static bool is_refusal(cudaError_t code) {
    return code == cudaErrorNotSupported || code == cudaErrorNotPermitted ||
           code == cudaErrorInvalidValue || code == cudaErrorOperatingSystem ||
           code == cudaErrorMemoryAllocation || code == cudaErrorHostMemoryAlreadyRegistered;
}

static const char *cause_of_refusal(cudaError_t code, const void *data) {
    Mapping mapping = system_mapping_of(data);
    if (code == cudaErrorHostMemoryAlreadyRegistered) {
        return "a part of it is pinned already; unpin that part, or leave the rest as it is";
    }
    if (mapping.read_only) {
        return "it is mapped read-only; use it unpinned, or copy it to pageable memory";
    }
    if (mapping.of_a_file) {
        return "it is mapped from a file; use it unpinned, or copy it to pageable memory";
    }
    return "check that it is all allocated, and the limit on locked memory (ulimit -l)";
}

bool host_register(Buffer *buffer, void *data, size_t bytes, const Gpu *gpu, Error *error) {
    *buffer = (Buffer){0};
    if (!gpu->facts.registers_host_memory) {
        return FAIL(error, ERROR_UNAVAILABLE, "the device cannot pin existing memory");
    }
    unsigned flags =
        cudaHostRegisterPortable | (gpu->facts.maps_host_memory ? cudaHostRegisterMapped : 0);
    cudaError_t code = cudaHostRegister(data, bytes, flags);
    if (is_refusal(code)) {
        (void)cudaGetLastError();
        return FAIL(error, ERROR_UNAVAILABLE,
                    "could not pin %s in place: %s (cudaHostRegister: %s)",
                    format_bytes(bytes).text, cause_of_refusal(code, data), cudaGetErrorName(code));
    }
    *buffer = (Buffer){code == cudaSuccess ? data : NULL, bytes, unregister};
    return CUDA_OK_AS(error, code, "cudaHostRegister");
}

// Huge pages that all the threads fault in at once, and that are then registered, copy as fast as
// memory from cudaHostAlloc and are ready several times sooner.
static bool pin_own_pages(Buffer *buffer, size_t bytes, const Gpu *gpu, size_t threads,
                          Error *error) {
    size_t page = bytes >= HUGE_PAGE ? HUGE_PAGE : (size_t)sysconf(_SC_PAGESIZE);
    size_t whole_pages = round_up(bytes, page);
    void *data = aligned_alloc(page, whole_pages);
    if (!data) {
        return FAIL(error, ERROR_UNAVAILABLE, "out of host memory");
    }
    if (page == HUGE_PAGE) {
        (void)madvise(data, whole_pages, MADV_HUGEPAGE); // A hint: small pages work too.
    }
    touch_pages(threads, data, bytes);
    if (!host_register(buffer, data, bytes, gpu, error)) {
        free(data);
        return false;
    }
    buffer->release = unregister_and_free;
    return true;
}

static bool try_own_pages(Buffer *buffer, size_t bytes, const Gpu *gpu, size_t threads,
                          Error *error) {
    Error why = {0};
    *buffer = (Buffer){0};
    return !gpu->registering_is_pinning || pin_own_pages(buffer, bytes, gpu, threads, &why) ||
           why.kind == ERROR_UNAVAILABLE || error_pass_on(error, &why);
}

bool try_pinning_huge_pages(Buffer *buffer, size_t bytes, const Gpu *gpu, size_t threads,
                            Error *error) {
    *buffer = (Buffer){0};
    return bytes < HUGE_PAGE || try_own_pages(buffer, bytes, gpu, threads, error);
}

static bool host_allocate(Buffer *buffer, size_t bytes, const Gpu *gpu, Error *error) {
    void *data = NULL;
    bool ok =
        ALLOCATED(error, cudaHostAlloc(&data, bytes, pinned_flags(gpu)), "pinned host", bytes);
    *buffer = (Buffer){ok ? data : NULL, bytes, release_by_free_host};
    return ok;
}

bool pinned_allocate(Buffer *buffer, size_t bytes, const Gpu *gpu, size_t threads, Error *error) {
    return try_pinning_huge_pages(buffer, bytes, gpu, threads, error) &&
           (buffer->data || host_allocate(buffer, bytes, gpu, error));
}

bool pinned_allocate_private(Buffer *buffer, size_t bytes, const Gpu *gpu, size_t threads,
                             Error *error) {
    return try_own_pages(buffer, bytes, gpu, threads, error) &&
           (buffer->data || host_allocate(buffer, bytes, gpu, error));
}

void pinned_hide_from_children(const Buffer *buffer) {
    if (buffer->release == unregister_and_free) { // A hint: a fork is only slower without it.
        (void)madvise(buffer->data, buffer->bytes, MADV_WIPEONFORK);
    }
}

void pinned_abandon(Buffer *buffer) {
    if (buffer->release == unregister_and_free) {
        free_own_pages(buffer->data);
    }
    *buffer = (Buffer){0};
}

void buffer_free(Buffer *buffer, Error *error) {
    if (buffer->data) {
        buffer->release(buffer->data, error);
    }
    *buffer = (Buffer){0};
}

bool device_fill(const Buffer *buffer, int byte, Error *error) {
    return !buffer->data || (CUDA_OK(error, cudaMemset(buffer->data, byte, buffer->bytes)) &&
                             CUDA_OK(error, cudaStreamSynchronize(NULL)));
}

bool mapped_address(const Gpu *gpu, void *pinned, char **address, Error *error) {
    void *mapped = NULL;
    bool ok = !gpu->facts.maps_host_memory ||
              CUDA_OK(error, cudaHostGetDevicePointer(&mapped, pinned, 0));
    *address = mapped;
    return ok;
}
