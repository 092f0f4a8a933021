// Prefetching, advising and discarding managed memory: the rules for each call.
#include "sim/state.h"

// All need concurrent access; a prefetch does even toward the host. Where kernels reach malloc
// memory, hints may name that too.
static cudaError_t enter_hint(const char *call, const void *address, size_t bytes, int device) {
    cudaError_t result = sim_enter(call);
    const Block *block = block_holding(address, bytes);
    bool system = sim.device->pageable && !block_holding(address, 1);
    if (!result && (bytes == 0 || !(system || (block && block->kind == MANAGED)))) {
        return sim_violation(cudaErrorInvalidValue, "%s of a range that is not managed", call);
    }
    if (!result &&
        (!sim.device->concurrent_managed || (device != current_gpu && device != cudaCpuDeviceId))) {
        return sim_violation(cudaErrorInvalidDevice,
                             "%s to a wrong device, or without concurrent managed access", call);
    }
    return result;
}

static cudaError_t prefetch(const void *address, size_t bytes, int device, cudaStream_t stream) {
    cudaError_t result = enter_hint("cudaMemPrefetchAsync", address, bytes, device);
    Op op = {.kind = OP_PREFETCH,
             .lane = device == cudaCpuDeviceId ? DOWNLOAD : UPLOAD,
             .to = (char *)address,
             .size = bytes};
    return sim_leave(result ? result : queue_push(stream, op));
}

static cudaError_t advise(const void *address, size_t bytes, enum cudaMemoryAdvise advice,
                          int device) {
    cudaError_t result = enter_hint("cudaMemAdvise", address, bytes, device);
    unsigned bit = advice == cudaMemAdviseSetReadMostly ? READ_MOSTLY : 0;
    bit |=
        advice == cudaMemAdviseSetPreferredLocation && device == cudaCpuDeviceId ? PREFERS_HOST : 0;
    bit |= advice == cudaMemAdviseSetAccessedBy && device != cudaCpuDeviceId ? ACCESSED_BY_GPU : 0;
    if (!result && bit == 0) {
        result = sim_violation(cudaErrorInvalidValue, "advice %d is not modelled", (int)advice);
    }
    Block *block = result ? NULL : block_holding(address, bytes);
    size_t offset = block ? (size_t)((const char *)address - block->address) : 0;
    for (size_t page = offset / SIM_PAGE; block && page * SIM_PAGE < offset + bytes; page++) {
        block->pages[page] |= (unsigned char)bit;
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

// NOLINTBEGIN(readability-non-const-parameter): the signature is CUDA's.
cudaError_t cudaMemDiscardAndPrefetchBatchAsync(void **dptrs, size_t *sizes, size_t count,
                                                struct cudaMemLocation *prefetchLocs,
                                                size_t *prefetchLocIdxs, size_t numPrefetchLocs,
                                                unsigned long long flags, cudaStream_t stream) {
    cudaError_t result = enter_hint(__func__, dptrs[0], sizes[0], device_of(prefetchLocs[0]));
    if (!result && sim.device->driver < 13000) {
        result = sim_violation(cudaErrorCallRequiresNewerDriver, "this driver cannot discard");
    } else if (!result &&
               (!stream || flags != 0 || count != 1 || numPrefetchLocs != 1 ||
                prefetchLocIdxs[0] != 0 || prefetchLocs[0].type != cudaMemLocationTypeDevice)) {
        result = sim_violation(cudaErrorInvalidValue,
                               "%s needs a stream, no flags and one range for the GPU", __func__);
    }
    Op op = {.kind = OP_DISCARD, .lane = UPLOAD, .to = dptrs[0], .size = sizes[0]};
    return sim_leave(result ? result : queue_push(stream, op));
}
// NOLINTEND(readability-non-const-parameter)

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
