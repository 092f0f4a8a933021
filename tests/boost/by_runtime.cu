// The same calls through the real runtime, which finds the driver's functions in its own way.
#include "boost/calls.h"

#include <cuda_runtime.h>

namespace {

void *pointer(CUdeviceptr address) {
    return reinterpret_cast<void *>(address); // NOLINT(performance-no-int-to-ptr)
}

cudaError_t copy_rows(const CUDA_MEMCPY2D *rows, bool waits, CUstream stream) {
    char *to = static_cast<char *>(
        rows->dstMemoryType == CU_MEMORYTYPE_HOST ? rows->dstHost : pointer(rows->dstDevice));
    const char *from = static_cast<const char *>(
        rows->srcMemoryType == CU_MEMORYTYPE_HOST ? rows->srcHost : pointer(rows->srcDevice));
    to += rows->dstY * rows->dstPitch + rows->dstXInBytes;
    from += rows->srcY * rows->srcPitch + rows->srcXInBytes;
    cudaMemcpyKind kind = cudaMemcpyDefault;
    if (rows->srcMemoryType == CU_MEMORYTYPE_HOST) {
        kind = cudaMemcpyHostToDevice;
    } else if (rows->dstMemoryType == CU_MEMORYTYPE_HOST) {
        kind = cudaMemcpyDeviceToHost;
    }
    return waits ? cudaMemcpy2D(to, rows->dstPitch, from, rows->srcPitch, rows->WidthInBytes,
                                rows->Height, kind)
                 : cudaMemcpy2DAsync(to, rows->dstPitch, from, rows->srcPitch, rows->WidthInBytes,
                                     rows->Height, kind, stream);
}

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): it takes a list of parameters.
#define AS(name, parameters, call)                                                                 \
    calls->name = [] parameters { return static_cast<CUresult>(call); }
// NOLINTEND(bugprone-macro-parentheses)

CUresult start_cuda(const char * /*route*/, Calls *calls) {
    using Address = CUdeviceptr;
    AS(MemAlloc, (Address * at, size_t size), cudaMalloc(reinterpret_cast<void **>(at), size));
    AS(MemHostAlloc, (void **at, size_t size, unsigned flags), cudaHostAlloc(at, size, flags));
    AS(MemHostRegister, (void *at, size_t size, unsigned flags), cudaHostRegister(at, size, flags));
    AS(Memcpy, (Address to, Address from, size_t size),
       cudaMemcpy(pointer(to), pointer(from), size, cudaMemcpyDefault));
    AS(MemcpyHtoD, (Address to, const void *from, size_t size),
       cudaMemcpy(pointer(to), from, size, cudaMemcpyHostToDevice));
    AS(MemcpyDtoH, (void *to, Address from, size_t size),
       cudaMemcpy(to, pointer(from), size, cudaMemcpyDeviceToHost));
    AS(Memcpy2D, (const CUDA_MEMCPY2D *rows), copy_rows(rows, true, nullptr));
    calls->Memcpy2DUnaligned = calls->Memcpy2D;
    AS(MemcpyAsync, (Address to, Address from, size_t size, CUstream stream),
       cudaMemcpyAsync(pointer(to), pointer(from), size, cudaMemcpyDefault, stream));
    AS(MemcpyHtoDAsync, (Address to, const void *from, size_t size, CUstream stream),
       cudaMemcpyAsync(pointer(to), from, size, cudaMemcpyHostToDevice, stream));
    AS(MemcpyDtoHAsync, (void *to, Address from, size_t size, CUstream stream),
       cudaMemcpyAsync(to, pointer(from), size, cudaMemcpyDeviceToHost, stream));
    AS(Memcpy2DAsync, (const CUDA_MEMCPY2D *rows, CUstream stream), copy_rows(rows, false, stream));
    AS(StreamCreate, (CUstream * stream, unsigned flags), cudaStreamCreateWithFlags(stream, flags));
    AS(StreamSynchronize, (CUstream stream), cudaStreamSynchronize(stream));
    AS(StreamWaitEvent, (CUstream stream, CUevent event, unsigned flags),
       cudaStreamWaitEvent(stream, event, flags));
    AS(StreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode),
       cudaStreamBeginCapture(stream, static_cast<cudaStreamCaptureMode>(mode)));
    AS(StreamEndCapture, (CUstream stream, CUgraph * graph), cudaStreamEndCapture(stream, graph));
    AS(GraphInstantiateWithFlags, (CUgraphExec * ready, CUgraph graph, unsigned long long flags),
       cudaGraphInstantiateWithFlags(ready, graph, flags));
    AS(GraphLaunch, (CUgraphExec ready, CUstream stream), cudaGraphLaunch(ready, stream));
    AS(GraphDestroy, (CUgraph graph), cudaGraphDestroy(graph));
    AS(GraphExecDestroy, (CUgraphExec ready), cudaGraphExecDestroy(ready));
    AS(LaunchHostFunc, (CUstream stream, CUhostFn function, void *data),
       cudaLaunchHostFunc(stream, function, data));
    AS(EventCreate, (CUevent * event, unsigned flags), cudaEventCreateWithFlags(event, flags));
    AS(EventRecord, (CUevent event, CUstream stream), cudaEventRecord(event, stream));
    AS(EventSynchronize, (CUevent event), cudaEventSynchronize(event));
#if CUDART_VERSION >= 13000
    AS(batch_13,
       (Address * to, Address * from, size_t * sizes, size_t count, BatchAttributes * attributes,
        size_t * firsts, size_t kinds, CUstream stream),
       cudaMemcpyBatchAsync(reinterpret_cast<void **>(to), reinterpret_cast<void **>(from), sizes,
                            count, reinterpret_cast<cudaMemcpyAttributes *>(attributes), firsts,
                            kinds, stream));
#elif CUDART_VERSION >= 12080
    AS(batch_12,
       (Address * to, Address * from, size_t * sizes, size_t count, BatchAttributes * attributes,
        size_t * firsts, size_t kinds, size_t * failed, CUstream stream),
       cudaMemcpyBatchAsync(reinterpret_cast<void **>(to), reinterpret_cast<void **>(from), sizes,
                            count, reinterpret_cast<cudaMemcpyAttributes *>(attributes), firsts,
                            kinds, failed, stream));
#endif
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    calls->per_thread = true;
#endif
    return static_cast<CUresult>(cudaSetDevice(0));
}
