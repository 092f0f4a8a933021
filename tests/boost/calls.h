// The CUDA calls of the differential test. by_driver.c or by_runtime.cu provides them.
#pragma once

#include <cuda.h>
#include <stdbool.h>

// CUmemcpyAttributes, which headers before CUDA 12.8 lack.
enum { IN_STREAM_ORDER = 1, DURING_THE_CALL, IN_ANY_ORDER };
typedef struct {
    int order;
    int hints[4];
    unsigned flags;
} BatchAttributes;

typedef CUresult Batch12(CUdeviceptr *, CUdeviceptr *, size_t *, size_t, BatchAttributes *,
                         size_t *, size_t, size_t *, CUstream);
typedef CUresult Batch13(CUdeviceptr *, CUdeviceptr *, size_t *, size_t, BatchAttributes *,
                         size_t *, size_t, CUstream);

// The name, what its symbol adds, and what the symbol of its per-thread form adds to that.
#define CALLS(X)                                                                                   \
    X(MemAlloc, "_v2", "")                                                                         \
    X(MemHostAlloc, "", "")                                                                        \
    X(MemHostRegister, "_v2", "")                                                                  \
    X(Memcpy, "", "_ptds")                                                                         \
    X(MemcpyHtoD, "_v2", "_ptds")                                                                  \
    X(MemcpyDtoH, "_v2", "_ptds")                                                                  \
    X(Memcpy2D, "_v2", "_ptds")                                                                    \
    X(Memcpy2DUnaligned, "_v2", "_ptds")                                                           \
    X(MemcpyAsync, "", "_ptsz")                                                                    \
    X(MemcpyHtoDAsync, "_v2", "_ptsz")                                                             \
    X(MemcpyDtoHAsync, "_v2", "_ptsz")                                                             \
    X(Memcpy2DAsync, "_v2", "_ptsz")                                                               \
    X(StreamCreate, "", "")                                                                        \
    X(StreamSynchronize, "", "_ptsz")                                                              \
    X(StreamWaitEvent, "", "_ptsz")                                                                \
    X(StreamBeginCapture, "_v2", "_ptsz")                                                          \
    X(StreamEndCapture, "", "_ptsz")                                                               \
    X(GraphInstantiateWithFlags, "", "")                                                           \
    X(GraphLaunch, "", "_ptsz")                                                                    \
    X(GraphDestroy, "", "")                                                                        \
    X(GraphExecDestroy, "", "")                                                                    \
    X(LaunchHostFunc, "", "_ptsz")                                                                 \
    X(EventCreate, "", "")                                                                         \
    X(EventRecord, "", "_ptsz")                                                                    \
    X(EventSynchronize, "", "")

typedef struct {
#define FIELD(name, version, per_thread)                                                           \
    __typeof__(cu##name) *name; // NOLINT(bugprone-macro-parentheses)
    CALLS(FIELD)
#undef FIELD
    Batch12 *batch_12; // Either may be missing.
    Batch13 *batch_13;
    bool per_thread; // What the null stream means.
} Calls;

#ifdef __cplusplus
extern "C" {
#endif
// Fills the table and makes the first GPU current.
CUresult start_cuda(const char *route, Calls *calls);
#ifdef __cplusplus
}
#endif
