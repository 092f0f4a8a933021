// The driver's own functions, and the few of the runtime's that the staging ring calls, made from
// them. A second runtime in the program would be slow to load, and would know only primary
// contexts.
#pragma once

#include "boost/boost.h"

// clang-format off
#define DRIVER_FUNCTIONS(X) \
    X(cuCtxGetCurrent) X(cuCtxGetDevice) X(cuDeviceGetAttribute) X(cuPointerGetAttributes) \
    X(cuStreamGetCtx) X(cuStreamGetFlags) X(cuStreamIsCapturing) X(cuStreamQuery) \
    X(cuStreamSynchronize) X(cuThreadExchangeStreamCaptureMode) X(cuEventCreate) X(cuEventRecord) \
    X(cuEventQuery) X(cuEventSynchronize) X(cuEventDestroy_v2) X(cuMemHostRegister_v2) \
    X(cuMemHostUnregister) X(cuMemcpyHtoDAsync_v2) X(cuMemcpyDtoHAsync_v2) X(cuMemcpy2DAsync_v2)
// clang-format on

typedef struct {
#define POINTER_TO(function) __typeof__(function) *(function);
    DRIVER_FUNCTIONS(POINTER_TO)
} Driver;

extern Driver driver;
// False if it lacks one of them.
bool driver_load(void);

typedef struct {
    CUmemorytype type; // 0 for pageable memory.
    unsigned is_managed;
    int device;
    CUdeviceptr start;
    size_t bytes;
} Allocation;

bool allocation_at(CUdeviceptr address, Allocation *found);

// Until it is set again, this thread's device addresses from `start` on count the bytes of rows
// that lie `pitch` apart. A pitch of 0 ends that.
void driver_set_rows(CUdeviceptr start, size_t row_bytes, size_t pitch);
