// Device and pinned memory.
#include "sim/state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { UNINITIALISED = 0xCD };

Block *block_holding(const void *address, size_t bytes) {
    for (Block *block = sim.blocks; block; block = block->next) {
        size_t offset = (uintptr_t)address - (uintptr_t)block->address;
        if (offset < block->size && bytes <= block->size - offset) {
            return block;
        }
    }
    return NULL;
}

// Managed pages count as device memory only while they are there.
static size_t *pool_of(BlockKind kind) {
    if (kind == MANAGED) {
        return NULL;
    }
    return kind == ON_DEVICE ? &sim.device_bytes : &sim.pinned_bytes;
}

Block *block_add(BlockKind kind, char *address, char *bytes, size_t size) {
    Block *block = sim_allocate(sizeof *block);
    block->next = sim.blocks;
    block->kind = kind;
    block->address = address;
    block->bytes = bytes;
    block->size = size;
    sim.blocks = block;
    if (pool_of(kind)) {
        *pool_of(kind) += size;
    }
    SimCounters *counters = &sim.counters;
    counters->live_objects++;
    counters->peak_device_bytes = max_size(counters->peak_device_bytes, sim.device_bytes);
    return block;
}

static void block_remove(Block *block) {
    if (block->kind == MANAGED) {
        managed_release(block);
    }
    Block **link = &sim.blocks;
    while (*link != block) {
        link = &(*link)->next;
    }
    *link = block->next;
    if (pool_of(block->kind)) {
        *pool_of(block->kind) -= block->size;
    }
    if (block->kind == ON_DEVICE || block->kind == HOST_ALLOCATED) {
        free(block->bytes);
    }
    if (block->kind == ON_DEVICE) {
        munmap(block->address, block->size);
    }
    sim.counters.live_objects--;
    free(block);
}

static cudaError_t enter_to_allocate(const char *call, size_t size, BlockKind kind) {
    cudaError_t result = sim_enter(call);
    size_t limit = kind == ON_DEVICE ? sim.config.memory : sim.config.pinned;
    if (!result && size == 0) {
        return sim_violation(cudaErrorInvalidValue, "%s of 0 bytes is not well defined", call);
    }
    return !result && size > limit - min_size(limit, *pool_of(kind)) ? cudaErrorMemoryAllocation
                                                                     : result;
}

static char *uninitialised(size_t size) {
    return memset(sim_allocate(size), UNINITIALISED, size);
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    cudaError_t result = enter_to_allocate(__func__, size, ON_DEVICE);
    if (!result) {
        void *address =
            mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (address == MAP_FAILED) {
            return sim_leave(cudaErrorMemoryAllocation);
        }
        *devPtr = block_add(ON_DEVICE, address, uninitialised(size), size)->address;
    }
    return sim_leave(result);
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned int flags) {
    cudaError_t result = enter_to_allocate(__func__, size, HOST_ALLOCATED);
    if (!result) {
        *pHost = uninitialised(size);
        block_add(HOST_ALLOCATED, *pHost, *pHost, size)->mapped = flags & cudaHostAllocMapped;
    }
    return sim_leave(result);
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned int flags) {
    cudaError_t result = enter_to_allocate(__func__, size, HOST_REGISTERED);
    if (!result && !sim.device->registers) {
        result = sim_violation(cudaErrorNotSupported, "this device cannot register host memory");
    } else if (!result && (block_holding(ptr, 1) || block_holding((char *)ptr + size - 1, 1))) {
        result = sim_violation(cudaErrorHostMemoryAlreadyRegistered, "memory was registered twice");
    } else if (!result) {
        block_add(HOST_REGISTERED, ptr, ptr, size)->mapped = flags & cudaHostRegisterMapped;
    }
    return sim_leave(result);
}

// A free only may wait for queued work, so a caller that relies on it is wrong.
static cudaError_t release(const char *call, void *address, BlockKind kind, cudaError_t unknown) {
    cudaError_t result = sim_enter(call);
    Block *block = block_holding(address, 1);
    if (!block || block->address != address ||
        (block->kind == MANAGED ? ON_DEVICE : block->kind) != kind) {
        return sim_leave(address ? sim_violation(unknown, "%s of the wrong pointer", call)
                                 : result);
    }
    if (queue_uses(block)) {
        if (!sim.sticky) {
            result = sim_violation(cudaErrorInvalidValue, "%s while queued work uses it", call);
        }
        for (struct CUstream_st *stream = &sim.legacy; stream; stream = stream->next) {
            queue_drain(stream);
        }
    }
    block_remove(block);
    return sim_leave(result);
}

cudaError_t cudaFree(void *devPtr) {
    return release(__func__, devPtr, ON_DEVICE, cudaErrorInvalidValue);
}

cudaError_t cudaFreeHost(void *ptr) {
    return release(__func__, ptr, HOST_ALLOCATED, cudaErrorInvalidValue);
}

cudaError_t cudaHostUnregister(void *ptr) {
    return release(__func__, ptr, HOST_REGISTERED, cudaErrorHostMemoryNotRegistered);
}

cudaError_t cudaHostGetDevicePointer(void **pDevice, void *pHost, unsigned int flags) {
    cudaError_t result = sim_enter(__func__);
    const Block *block = block_holding(pHost, 1);
    if (!result && (!block || !block->mapped || flags != 0)) {
        result = sim_violation(cudaErrorInvalidValue, "%s of memory that is not mapped", __func__);
    }
    if (!result) {
        *pDevice = pHost;
    }
    return sim_leave(result);
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    cudaError_t result = sim_enter(__func__);
    if (!result) {
        *total = sim.config.memory;
        *free = *total - min_size(*total, sim.device_bytes);
    }
    return sim_leave(result);
}
