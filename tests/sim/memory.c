// Device and pinned memory.
#include "sim/state.h"

#include "platform/device.h"
#include "platform/system.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { UNINITIALISED = 0xCD, HOST_PAGE = 4096 };

static Block *find_block(const void *address, size_t bytes, bool by_gpu) {
    for (Block *block = sim.blocks; block; block = block->next) {
        const char *start = by_gpu ? block->gpu_address : block->address;
        size_t offset = (uintptr_t)address - (uintptr_t)start;
        if (start && offset < block->size && bytes <= block->size - offset) {
            return block;
        }
    }
    return NULL;
}

Block *block_holding(const void *address, size_t bytes) {
    return find_block(address, bytes, false);
}

Block *block_reached(const void *address, size_t bytes) {
    return find_block(address, bytes, true);
}

// Managed pages count as device memory only while they are there.
static size_t *pool_of(BlockKind kind, int gpu) {
    if (kind == MANAGED) {
        return NULL;
    }
    return kind == ON_DEVICE ? &sim.device_bytes[gpu] : &sim.pinned_bytes;
}

// Addresses that the host cannot touch.
static char *reserve(size_t size) {
    return mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

Block *block_add(BlockKind kind, char *address, char *bytes, size_t size) {
    Block *block = sim_allocate(sizeof *block);
    static uint64_t last_id;
    block->id = ++last_id;
    block->next = sim.blocks;
    block->kind = kind;
    block->gpu = current_gpu;
    block->address = block->gpu_address = address;
    block->bytes = bytes;
    block->size = size;
    sim.blocks = block;
    if (pool_of(kind, current_gpu)) {
        *pool_of(kind, current_gpu) += size;
    }
    sim_count_object();
    sim.counters.peak_device_bytes =
        max_size(sim.counters.peak_device_bytes, sim.device_bytes[current_gpu]);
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
    if (pool_of(block->kind, block->gpu)) {
        *pool_of(block->kind, block->gpu) -= block->size;
    }
    if (block->gpu_address && block->gpu_address != block->address) {
        munmap(block->gpu_address - (uintptr_t)block->address % HOST_PAGE, block->size + HOST_PAGE);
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
    return !result && size > limit - min_size(limit, *pool_of(kind, current_gpu))
               ? cudaErrorMemoryAllocation
               : result;
}

static char *uninitialised(size_t size) {
    return memset(sim_allocate(size), UNINITIALISED, size);
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    cudaError_t result = enter_to_allocate(__func__, size, ON_DEVICE);
    if (!result) {
        void *address = reserve(size);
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
        block_add(HOST_ALLOCATED, *pHost, *pHost, size)->gpu_address =
            flags & cudaHostAllocMapped ? *pHost : NULL;
    }
    return sim_leave(result);
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned int flags) {
    cudaError_t result = enter_to_allocate(__func__, size, HOST_REGISTERED);
    if (!result && !sim.device->registers) {
        result = sim_violation(cudaErrorNotSupported, "this device cannot register host memory");
    } else if (!result && sim.device->refuses_registering) {
        result = cudaErrorOperatingSystem;
    } else if (!result &&
               madvise((char *)ptr - (uintptr_t)ptr % HOST_PAGE, 1, MADV_POPULATE_WRITE) != 0 &&
               system_mapping_of(ptr).read_only) {
        result = cudaErrorInvalidValue;
    }
    for (const Block *block = sim.blocks; !result && block; block = block->next) {
        // Ranges that only share a page are accepted, as on an H200 with driver 580.
        if ((uintptr_t)ptr < (uintptr_t)block->address + block->size &&
            (uintptr_t)block->address < (uintptr_t)ptr + size) {
            result = cudaErrorHostMemoryAlreadyRegistered;
        }
    }
    if (!result) {
        Block *block = block_add(HOST_REGISTERED, ptr, ptr, size);
        if (!(flags & cudaHostRegisterMapped)) {
            block->gpu_address = NULL;
        } else if (sim.device->aliases_registered) {
            block->gpu_address = reserve(size + HOST_PAGE) + (uintptr_t)ptr % HOST_PAGE;
        }
    }
    return sim_leave(result);
}

// A free only may wait for queued work, so a caller that relies on it is wrong.
static cudaError_t release(const char *call, void *address, BlockKind kind, cudaError_t unknown) {
    cudaError_t result = sim_enter(call);
    Block *block = block_holding(address, 1);
    if (!block || block->address != address ||
        (block->kind == MANAGED ? ON_DEVICE : block->kind) != kind) {
        bool documented = !address || kind == HOST_REGISTERED;
        return sim_leave(documented ? (address ? unknown : result)
                                    : sim_violation(unknown, "%s of the wrong pointer", call));
    }
    recordings_feel_a_free();
    if (queue_uses(block)) {
        if (!sim.sticky[current_gpu]) {
            result = sim_violation(cudaErrorInvalidValue, "%s while queued work uses it", call);
        }
        for (struct CUstream_st *stream = sim.defaults; stream; stream = stream->next) {
            queue_drain(stream);
        }
    }
    block_remove(block);
    return sim_leave(result);
}

// Streams and events are only leaked: using one afterwards would go unnoticed.
cudaError_t cudaDeviceReset(void) {
    cudaError_t result = cudaDeviceSynchronize();
    sim_lock();
    while (sim.blocks) {
        block_remove(sim.blocks);
    }
    sim_unlock();
    return result;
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
    if (!result && (!block || !block->gpu_address || flags != 0)) {
        result = sim_violation(cudaErrorInvalidValue, "%s of memory that is not mapped", __func__);
    }
    if (!result && block) {
        *pDevice = block->gpu_address + ((char *)pHost - block->address);
    }
    return sim_leave(result);
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *ptr) {
    static const enum cudaMemoryType types[] = {cudaMemoryTypeDevice, cudaMemoryTypeHost,
                                                cudaMemoryTypeHost, cudaMemoryTypeManaged};
    cudaError_t result = sim_enter(__func__);
    const Block *block = block_holding(ptr, 1);
    *attributes = (struct cudaPointerAttributes){.type = block ? types[block->kind]
                                                               : cudaMemoryTypeUnregistered,
                                                 .device = block ? block->gpu : -1};
    if (block && block->gpu_address) {
        attributes->devicePointer = block->gpu_address + ((const char *)ptr - block->address);
    }
    return sim_leave(result);
}

uint64_t gpu_allocation_id(const void *address) {
    sim_lock();
    const Block *block = block_holding(address, 1);
    uint64_t id = block ? block->id : 0;
    sim_unlock();
    return id;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    cudaError_t result = sim_enter(__func__);
    if (!result) {
        *total = sim.config.memory;
        // An integrated GPU counts the page cache as used.
        *free =
            sim.device->integrated ? MIB : *total - min_size(*total, sim.device_bytes[current_gpu]);
    }
    return sim_leave(result);
}
