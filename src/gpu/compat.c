#include "gpu/compat.h"

const bool managed_is_built = MEMSTRAT_MANAGED;

#if MEMSTRAT_MANAGED

cudaError_t managed_allocate(void **data, size_t bytes) {
    return cudaMallocManaged(data, bytes, cudaMemAttachGlobal);
}

#if CUDART_VERSION >= 13000

static struct cudaMemLocation location_of(int device) {
    if (device == cudaCpuDeviceId) {
        return (struct cudaMemLocation){.type = cudaMemLocationTypeHost};
    }
    return (struct cudaMemLocation){.type = cudaMemLocationTypeDevice, .id = device};
}

cudaError_t managed_prefetch_to(int device, const void *data, size_t bytes, cudaStream_t stream) {
    return cudaMemPrefetchAsync(data, bytes, location_of(device), 0, stream);
}

cudaError_t managed_prefer(int device, const void *data, size_t bytes) {
    return cudaMemAdvise(data, bytes, cudaMemAdviseSetPreferredLocation, location_of(device));
}

#else

cudaError_t managed_prefetch_to(int device, const void *data, size_t bytes, cudaStream_t stream) {
    return cudaMemPrefetchAsync(data, bytes, device, stream);
}

cudaError_t managed_prefer(int device, const void *data, size_t bytes) {
    return cudaMemAdvise(data, bytes, cudaMemAdviseSetPreferredLocation, device);
}

#endif
#else

cudaError_t managed_allocate(void **data, size_t bytes) {
    (void)data, (void)bytes;
    return cudaErrorNotSupported;
}

cudaError_t managed_prefetch_to(int device, const void *data, size_t bytes, cudaStream_t stream) {
    (void)device, (void)data, (void)bytes, (void)stream;
    return cudaErrorNotSupported;
}

cudaError_t managed_prefer(int device, const void *data, size_t bytes) {
    (void)device, (void)data, (void)bytes;
    return cudaErrorNotSupported;
}

#endif

bool copy_each(const Copies *copies, enum cudaMemcpyKind kind, cudaStream_t stream, Error *error) {
    for (size_t i = 0; i < copies->count; i++) {
        if (!CUDA_OK(error, cudaMemcpyAsync(copies->to[i], copies->from[i], copies->bytes[i], kind,
                                            stream))) {
            return false;
        }
    }
    return true;
}

bool upload_batch(const Gpu *gpu, Copies *copies, cudaStream_t stream, Error *error) {
#if CUDART_VERSION >= 12080
    if (gpu->copies_in_batches && copies->count > 1) {
        struct cudaMemcpyAttributes in_order = {.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
        size_t from_the_first = 0;
#if CUDART_VERSION >= 13000
        return CUDA_OK(error, cudaMemcpyBatchAsync(copies->to, (const void *const *)copies->from,
                                                   copies->bytes, copies->count, &in_order,
                                                   &from_the_first, 1, stream));
#else
        size_t failed = 0;
        return CUDA_OK(error,
                       cudaMemcpyBatchAsync(copies->to, copies->from, copies->bytes, copies->count,
                                            &in_order, &from_the_first, 1, &failed, stream));
#endif
    }
#endif
    (void)gpu;
    return copy_each(copies, cudaMemcpyHostToDevice, stream, error);
}
