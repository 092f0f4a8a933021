// The driver's functions that we stand in for. Their names are strings here, as cuda.h makes macros
// of many.
#include "boost/boost.h"

#include "base/thresholds.h"

#include <limits.h>

static CUstream stream_or_default(CUstream stream, bool per_thread) {
    return stream ? stream : per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

static bool stage_plain(CUdeviceptr to, CUmemorytype to_type, CUdeviceptr from,
                        CUmemorytype from_type, size_t bytes, CUstream stream, CallKind kind) {
    return bytes >= COPY_BY_DRIVER &&
           boost_stage(&(CopyCall){{&to, to_type}, {&from, from_type}, &bytes, 1, 0, stream, kind});
}

// False for an array, and for what the driver may refuse.
static bool side_of_rows(CUmemorytype type, const void *host, CUdeviceptr device, size_t x,
                         size_t y, size_t pitch, size_t width, CUdeviceptr *address,
                         CopySide *side) {
    CUdeviceptr base = type == CU_MEMORYTYPE_HOST ? (CUdeviceptr)host : device;
    *address = base + y * pitch + x;
    *side = (CopySide){address, type, pitch == width ? 0 : pitch, *address - base};
    return (type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE ||
            type == CU_MEMORYTYPE_UNIFIED) &&
           base && pitch <= INT_MAX && y <= INT_MAX && x <= pitch && width <= pitch - x;
}

static bool stage_rows(const CUDA_MEMCPY2D *copy, CUstream stream, CallKind kind) {
    size_t width = copy ? copy->WidthInBytes : 0;
    if (!copy || copy->Height > INT_MAX || width * copy->Height < COPY_BY_DRIVER) {
        return false;
    }
    CUdeviceptr to = 0;
    CUdeviceptr from = 0;
    size_t bytes = width * copy->Height;
    CopyCall call = {.bytes = &bytes, 1, width, stream, kind};
    return side_of_rows(copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstXInBytes,
                        copy->dstY, copy->dstPitch, width, &to, &call.to) &&
           side_of_rows(copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcXInBytes,
                        copy->srcY, copy->srcPitch, width, &from, &call.from) &&
           boost_stage(&call);
}

// CUmemcpyAttributes, which toolkits before 12.8 lack.
typedef struct {
    int source_order;
    CUmemLocation hints[2];
    unsigned flags;
} BatchAttributes;

// The driver checks a batch before it copies any of it, so we take all of it or nothing.
static bool stage_batch(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *bytes,
                        size_t count, const BatchAttributes *attributes, const size_t *firsts,
                        size_t kinds, CUstream stream) {
    enum { LAST_ORDER = 3, KNOWN_FLAGS = 1 };
    bool is_plain = to && from && bytes && attributes && firsts && kinds > 0 && kinds <= count &&
                    stream != CU_STREAM_LEGACY;
    for (size_t i = 0; is_plain && i < kinds; i++) {
        is_plain = (i ? firsts[i] > firsts[i - 1] : firsts[i] == 0) && firsts[i] < count &&
                   attributes[i].source_order >= 1 && attributes[i].source_order <= LAST_ORDER &&
                   attributes[i].flags <= KNOWN_FLAGS;
    }
    size_t total = 0;
    for (size_t i = 0; is_plain && i < count; i++) {
        is_plain = bytes[i] > 0 && !__builtin_add_overflow(total, bytes[i], &total);
    }
    return is_plain && total / count >= COPY_BY_DRIVER &&
           boost_stage(&(CopyCall){{to, CU_MEMORYTYPE_UNIFIED},
                                   {from, CU_MEMORYTYPE_UNIFIED},
                                   bytes,
                                   count,
                                   0,
                                   stream,
                                   IN_A_BATCH});
}

#define LIST(...) __VA_ARGS__

// Defines `id`, and a function for each way to it. `answer` is an expression of the parameters,
// `next` and `per_thread`.
// NOLINTBEGIN(bugprone-macro-parentheses): these are lists of parameters.
#define HOOK(id, symbol, name, version, is_per_thread, parameters, arguments, answer)              \
    static Hook id;                                                                                \
    static CUresult id##_by(Way way, LIST parameters) {                                            \
        CUresult(*next) parameters = (CUresult(*) parameters)hook_next(&id, way);                  \
        const bool per_thread = is_per_thread;                                                     \
        (void)per_thread;                                                                          \
        return next ? answer : CUDA_ERROR_NOT_FOUND;                                               \
    }                                                                                              \
    CUresult id##_linked parameters __asm__(symbol);                                               \
    CUresult id##_linked parameters {                                                              \
        return id##_by(BY_LINKING, LIST arguments);                                                \
    }                                                                                              \
    static CUresult id##_looked_up parameters {                                                    \
        return id##_by(BY_DLSYM, LIST arguments);                                                  \
    }                                                                                              \
    static CUresult id##_asked_for parameters {                                                    \
        return id##_by(BY_PROC_ADDRESS, LIST arguments);                                           \
    }                                                                                              \
    static Hook id = {                                                                             \
        symbol,                                                                                    \
        name,                                                                                      \
        version,                                                                                   \
        is_per_thread,                                                                             \
        {(AnyFunction)id##_linked, (AnyFunction)id##_looked_up, (AnyFunction)id##_asked_for}}

// A copy, for the legacy default stream and for the per-thread one, which came with CUDA 7.
#define COPY(id, name, suffix, per_thread_suffix, version, parameters, arguments, stages)          \
    HOOK(id, name suffix, name, version, false, parameters, arguments,                             \
         (stages ? CUDA_SUCCESS : next arguments));                                                \
    HOOK(id##_per_thread, name suffix per_thread_suffix, name, version > 7000 ? version : 7000,    \
         true, parameters, arguments, (stages ? CUDA_SUCCESS : next arguments))
// NOLINTEND(bugprone-macro-parentheses)

#define HOST CU_MEMORYTYPE_HOST
#define DEVICE CU_MEMORYTYPE_DEVICE
#define EITHER CU_MEMORYTYPE_UNIFIED
#define NOW stream_or_default(NULL, per_thread), SYNCHRONOUS
#define QUEUED stream_or_default(stream, per_thread), ASYNCHRONOUS

// clang-format off
COPY(any, "cuMemcpy", "", "_ptds", 4000,
     (CUdeviceptr to, CUdeviceptr from, size_t bytes), (to, from, bytes),
     stage_plain(to, EITHER, from, EITHER, bytes, NOW));
COPY(any_async, "cuMemcpyAsync", "", "_ptsz", 4000,
     (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), (to, from, bytes, stream),
     stage_plain(to, EITHER, from, EITHER, bytes, QUEUED));
COPY(up, "cuMemcpyHtoD", "_v2", "_ptds", 3020,
     (CUdeviceptr to, const void *from, size_t bytes), (to, from, bytes),
     stage_plain(to, DEVICE, (CUdeviceptr)from, HOST, bytes, NOW));
COPY(up_async, "cuMemcpyHtoDAsync", "_v2", "_ptsz", 3020,
     (CUdeviceptr to, const void *from, size_t bytes, CUstream stream), (to, from, bytes, stream),
     stage_plain(to, DEVICE, (CUdeviceptr)from, HOST, bytes, QUEUED));
COPY(down, "cuMemcpyDtoH", "_v2", "_ptds", 3020,
     (void *to, CUdeviceptr from, size_t bytes), (to, from, bytes),
     stage_plain((CUdeviceptr)to, HOST, from, DEVICE, bytes, NOW));
COPY(down_async, "cuMemcpyDtoHAsync", "_v2", "_ptsz", 3020,
     (void *to, CUdeviceptr from, size_t bytes, CUstream stream), (to, from, bytes, stream),
     stage_plain((CUdeviceptr)to, HOST, from, DEVICE, bytes, QUEUED));
COPY(rows, "cuMemcpy2D", "_v2", "_ptds", 3020,
     (const CUDA_MEMCPY2D *copy), (copy), stage_rows(copy, NOW));
COPY(rows_unaligned, "cuMemcpy2DUnaligned", "_v2", "_ptds", 3020,
     (const CUDA_MEMCPY2D *copy), (copy), stage_rows(copy, NOW));
COPY(rows_async, "cuMemcpy2DAsync", "_v2", "_ptsz", 3020,
     (const CUDA_MEMCPY2D *copy, CUstream stream), (copy, stream), stage_rows(copy, QUEUED));
COPY(batch_12, "cuMemcpyBatchAsync", "", "_ptsz", 12080,
     (CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count, BatchAttributes *attributes,
      size_t *firsts, size_t kinds, size_t *failed, CUstream stream),
     (to, from, bytes, count, attributes, firsts, kinds, failed, stream),
     (failed && stage_batch(to, from, bytes, count, attributes, firsts, kinds,
                            stream ? stream : CU_STREAM_LEGACY)));
COPY(batch_13, "cuMemcpyBatchAsync", "_v2", "_ptsz", 13000,
     (CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count, BatchAttributes *attributes,
      size_t *firsts, size_t kinds, CUstream stream),
     (to, from, bytes, count, attributes, firsts, kinds, stream),
     stage_batch(to, from, bytes, count, attributes, firsts, kinds,
                 stream ? stream : CU_STREAM_LEGACY));
// clang-format on

typedef struct {
    CUresult (*before_12)(const char *, void **, int, cuuint64_t);
    CUresult (*since_12)(const char *, void **, int, cuuint64_t, void *status);
} Resolver;

static CUresult ask(void *context, const char *name, void **found, int version, cuuint64_t flags) {
    const Resolver *resolver = context;
    return resolver->since_12 ? resolver->since_12(name, found, version, flags, NULL)
                              : resolver->before_12(name, found, version, flags);
}

static CUresult with_hook(CUresult result, Resolver resolver, const char *name, void **found) {
    if (result == CUDA_SUCCESS && name && found && *found) {
        hook_what_was_found(name, found, ask, &resolver);
    }
    return result;
}

// clang-format off
HOOK(resolver_11, "cuGetProcAddress", "cuGetProcAddress", 11030, false,
     (const char *name, void **found, int version, cuuint64_t flags), (name, found, version, flags),
     with_hook(next(name, found, version, flags), (Resolver){.before_12 = next}, name, found));
HOOK(resolver_12, "cuGetProcAddress_v2", "cuGetProcAddress", 12000, false,
     (const char *name, void **found, int version, cuuint64_t flags, void *status),
     (name, found, version, flags, status),
     with_hook(next(name, found, version, flags, status), (Resolver){.since_12 = next}, name, found));
// clang-format on

#define BOTH(id) &(id), &id##_per_thread

Hook *const boost_hooks[] = {
    &resolver_11,     &resolver_12,
    BOTH(any),        BOTH(any_async),
    BOTH(up),         BOTH(up_async),
    BOTH(down),       BOTH(down_async),
    BOTH(rows),       BOTH(rows_unaligned),
    BOTH(rows_async), BOTH(batch_12),
    BOTH(batch_13),   NULL,
};
