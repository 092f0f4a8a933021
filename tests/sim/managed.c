// Managed memory. Each allocation is mapped twice: the host's view has no access to pages that are
// on the GPU, so a touch faults and is counted as a migration, as it is under the real driver.
#include "sim/state.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct sigaction before_ours;

static size_t page_count(const Block *block) {
    return divide_up(block->size, SIM_PAGE);
}

void managed_move(Block *block, const char *address, size_t bytes, Residence to, bool by_fault) {
    size_t offset = (size_t)(address - block->address);
    for (size_t page = offset / SIM_PAGE; page * SIM_PAGE < offset + bytes; page++) {
        Residence from = block->pages[page];
        if (from == to) {
            continue;
        }
        if (from != PAGE_UNTOUCHED) {
            *(to == PAGE_ON_DEVICE ? &sim.counters.migrated_up : &sim.counters.migrated_down) +=
                SIM_PAGE;
            sim.counters.faults += by_fault;
        }
        sim.device_bytes += to == PAGE_ON_DEVICE ? SIM_PAGE : 0;
        sim.device_bytes -= from == PAGE_ON_DEVICE ? SIM_PAGE : 0;
        block->pages[page] = (unsigned char)to;
        bool reachable = to == PAGE_ON_HOST || sim.device->coherent;
        mprotect(block->address + page * SIM_PAGE, SIM_PAGE,
                 reachable ? PROT_READ | PROT_WRITE : PROT_NONE);
    }
}

// The fault is synchronous and never comes from inside the allocator, so taking the lock is safe.
static void on_fault(int number, siginfo_t *info, void *context) {
    (void)context;
    sim_lock();
    Block *block = block_holding(info->si_addr, 1);
    if (block && block->kind == MANAGED) {
        if (!sim.device->concurrent_managed && sim.kernels_unsynchronised > 0) {
            sim.sticky = sim_violation(cudaErrorIllegalAddress,
                                       "the host touched managed memory during a kernel");
        }
        managed_move(block, info->si_addr, 1, PAGE_ON_HOST, true);
    } else {
        sigaction(number, &before_ours, NULL); // A real crash: let it happen again.
    }
    sim_unlock();
}

static void catch_faults(void) {
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    struct sigaction current;
    sigaction(SIGSEGV, &action, &current);
    if (current.sa_sigaction != on_fault) {
        before_ours = current;
    }
}

static cudaError_t map_twice(void **pointer, size_t size) {
    size_t length = round_up(size, SIM_PAGE);
    int file = memfd_create("managed", MFD_CLOEXEC);
    if (file < 0) {
        return cudaErrorMemoryAllocation;
    }
    bool sized = ftruncate(file, (off_t)length) == 0;
    char *host = sized ? mmap(NULL, length, PROT_NONE, MAP_SHARED, file, 0) : MAP_FAILED;
    char *own = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (host == MAP_FAILED || own == MAP_FAILED) {
        munmap(host == MAP_FAILED ? own : host, length);
        return cudaErrorMemoryAllocation;
    }
    Block *block = block_add(MANAGED, host, own, size);
    block->pages = sim_allocate(page_count(block));
    *pointer = host;
    catch_faults();
    return cudaSuccess;
}

cudaError_t cudaMallocManaged(void **devPtr, size_t size, unsigned int flags) {
    cudaError_t result = sim_enter(__func__);
    if (result) {
        return sim_leave(result);
    }
    sim.counters.managed_allocations++;
    size_t total = size;
    for (const Block *block = sim.blocks; block; block = block->next) {
        total += block->kind == MANAGED || block->kind == ON_DEVICE ? block->size : 0;
    }
    if (!sim.device->managed) {
        result = sim_violation(cudaErrorNotSupported, "this device has no managed memory");
    } else if (size == 0 || flags != cudaMemAttachGlobal) {
        result = sim_violation(cudaErrorInvalidValue, "%s with a bad size or flags", __func__);
    } else if (total > sim.config.memory) {
        result = sim_violation(cudaErrorMemoryAllocation, "managed memory oversubscribes the GPU");
    } else {
        result = map_twice(devPtr, size);
    }
    return sim_leave(result);
}

size_t sim_managed_bytes_on_device(const void *allocation) {
    sim_lock();
    const Block *block = block_holding(allocation, 1);
    size_t bytes = 0;
    for (size_t page = 0; page < page_count(block); page++) {
        bytes += block->pages[page] == PAGE_ON_DEVICE ? SIM_PAGE : 0;
    }
    sim_unlock();
    return bytes;
}

void managed_release(Block *block) {
    sim.device_bytes -= sim_managed_bytes_on_device(block->address);
    munmap(block->address, round_up(block->size, SIM_PAGE));
    munmap(block->bytes, round_up(block->size, SIM_PAGE));
    free(block->pages);
}

void managed_before_launch(void) {
    for (Block *block = sim.blocks; block && !sim.device->concurrent_managed; block = block->next) {
        if (block->kind == MANAGED) {
            managed_move(block, block->address, block->size, PAGE_ON_DEVICE, false);
        }
    }
}

// Both hints need concurrent access; a prefetch does even toward the host.
static cudaError_t enter_hint(const char *call, const void *address, size_t bytes, int device) {
    cudaError_t result = sim_enter(call);
    const Block *block = block_holding(address, bytes);
    if (!result && (!block || block->kind != MANAGED || bytes == 0)) {
        return sim_violation(cudaErrorInvalidValue, "%s of a range that is not managed", call);
    }
    if (!result &&
        (!sim.device->concurrent_managed || (device != 0 && device != cudaCpuDeviceId))) {
        return sim_violation(cudaErrorInvalidDevice, "%s without concurrent managed access", call);
    }
    return result;
}

static cudaError_t prefetch(const void *address, size_t bytes, int device, cudaStream_t stream) {
    cudaError_t result = enter_hint("cudaMemPrefetchAsync", address, bytes, device);
    Op op = {.kind = OP_PREFETCH,
             .lane = device == 0 ? UPLOAD : DOWNLOAD,
             .to = (char *)address,
             .size = bytes};
    return sim_leave(result ? result : queue_push(stream, op));
}

// A preferred location moves nothing. ReadMostly and AccessedBy could each spare a run its upload.
static cudaError_t advise(const void *address, size_t bytes, enum cudaMemoryAdvise advice,
                          int device) {
    cudaError_t result = enter_hint("cudaMemAdvise", address, bytes, device);
    if (!result && (advice != cudaMemAdviseSetPreferredLocation || device != 0)) {
        result =
            sim_violation(cudaErrorInvalidValue, "advice %d could make a run unfair", (int)advice);
    }
    return sim_leave(result);
}

#if CUDART_VERSION >= 13000

static int device_of(struct cudaMemLocation location) {
    if (location.type == cudaMemLocationTypeHost) {
        return cudaCpuDeviceId;
    }
    return location.type == cudaMemLocationTypeDevice && location.id >= 0 ? location.id
                                                                          : cudaInvalidDeviceId;
}

cudaError_t cudaMemPrefetchAsync(const void *devPtr, size_t count, struct cudaMemLocation location,
                                 unsigned int flags, cudaStream_t stream) {
    return prefetch(devPtr, count, flags == 0 ? device_of(location) : cudaInvalidDeviceId, stream);
}

cudaError_t cudaMemAdvise(const void *devPtr, size_t count, enum cudaMemoryAdvise advice,
                          struct cudaMemLocation location) {
    return advise(devPtr, count, advice, device_of(location));
}

#else

cudaError_t cudaMemPrefetchAsync(const void *devPtr, size_t count, int dstDevice,
                                 cudaStream_t stream) {
    return prefetch(devPtr, count, dstDevice, stream);
}

cudaError_t cudaMemAdvise(const void *devPtr, size_t count, enum cudaMemoryAdvise advice,
                          int device) {
    return advise(devPtr, count, advice, device);
}

#endif
