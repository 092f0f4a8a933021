// A libcuda.so.1 that moves real bytes, by the simulated driver of tests/boost, and tells the
// simulated CUPTI of its calls.
#include "driver.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>

// The driver's functions have the driver's names.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

#define NEXT(function) (__extension__(__typeof__(function) *) dlsym(RTLD_NEXT, __func__))

static CUresult tell_copy(CUresult result, const char *name, const uint64_t *parameters, bool up) {
    CUpointer_attribute asked = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    if (result || cuPointerGetAttributes(1, &asked, (void *[]){&type}, parameters[up])) {
        abort();
    }
    driver_tell(name, parameters,
                &(AbiCopy){.direction = up ? ABI_COPY_TO_DEVICE : ABI_COPY_TO_HOST,
                           .source = type ? ABI_PINNED : ABI_PAGEABLE,
                           .destination = type ? ABI_PINNED : ABI_PAGEABLE,
                           .bytes = parameters[2]});
    return result;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return tell_copy(NEXT(cuMemcpyHtoDAsync)(to, from, bytes, stream), __func__,
                     (uint64_t[]){to, (uintptr_t)from, bytes, (uintptr_t)stream}, true);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return tell_copy(NEXT(cuMemcpyDtoHAsync)(to, from, bytes, stream), __func__,
                     (uint64_t[]){(uintptr_t)to, from, bytes, (uintptr_t)stream}, false);
}

CUresult cuStreamSynchronize(CUstream stream) {
    CUresult result = NEXT(cuStreamSynchronize)(stream);
    driver_tell(__func__, (uint64_t[]){(uintptr_t)stream}, NULL);
    return result;
}

CUresult cuMemHostRegister(void *start, size_t bytes, unsigned flags) {
    CUresult result = NEXT(cuMemHostRegister)(start, bytes, flags);
    driver_tell(__func__, (uint64_t[]){(uintptr_t)start, bytes}, NULL);
    return result;
}

CUresult cuMemHostUnregister(void *start) {
    driver_tell(__func__, (uint64_t[]){(uintptr_t)start}, NULL);
    return NEXT(cuMemHostUnregister)(start);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
