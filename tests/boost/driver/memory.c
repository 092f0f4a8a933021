// Allocations and copies, which wait when those of driver 580 do.
#include "boost/driver/state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_RANGES = 256, BLOCKING_UPLOAD = 4 << 20 };
typedef enum { UNUSED, DEVICE, ALLOCATED, REGISTERED } Kind;
typedef enum { SYNCHRONOUS, ASYNCHRONOUS, DEFERRED } Timing;

// The bytes of device memory lie `size` above its addresses.
typedef struct {
    Kind kind;
    char *start;
    size_t size;
    CUcontext context;
    unsigned long long id;
} Range;

static Range ranges[MAX_RANGES];
static Range last_freed; // The next pinned allocation gets its address.

static char *pointer(CUdeviceptr address) {
    return (char *)address; // NOLINT(performance-no-int-to-ptr)
}

static Range *find_range(const char *at, size_t size) {
    for (Range *range = ranges; range < ranges + MAX_RANGES; range++) {
        if (range->kind && (uintptr_t)at + size > (uintptr_t)range->start &&
            at < range->start + range->size) {
            return range;
        }
    }
    return NULL;
}

static CUresult add_range(Kind kind, void **start, size_t size) {
    CUresult refusal = check_unsafe_call();
    Range *range = ranges;
    while (range < ranges + MAX_RANGES && range->kind) {
        range++;
    }
    if (refusal || range == ranges + MAX_RANGES ||
        (kind == REGISTERED && getenv("MEMSTRAT_SIM_NO_REGISTER"))) {
        return refusal ? refusal : CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (kind == ALLOCATED && size <= last_freed.size) {
        *start = last_freed.start;
        last_freed = (Range){0};
        mprotect(*start, size, PROT_READ | PROT_WRITE);
    } else if (kind != REGISTERED) {
        size_t hidden = kind == DEVICE ? size : 0;
        *start = mmap(NULL, hidden + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
        if (*start == MAP_FAILED || mprotect(*start, hidden / 4096 * 4096, PROT_NONE)) {
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    static unsigned long long last_id;
    *range = (Range){kind, *start, size, current, ++last_id};
    return CUDA_SUCCESS;
}

static void drop_range(Range *range) {
    if (range->kind != REGISTERED) { // It stays reserved, so that a later use crashes.
        mprotect(range->start, range->size * (range->kind == DEVICE ? 2 : 1), PROT_NONE);
    }
    last_freed = range->kind == ALLOCATED ? *range : last_freed;
    *range = (Range){0};
}

void free_memory_of(CUcontext context) {
    for (Range *range = ranges; range < ranges + MAX_RANGES; range++) {
        if (range->context == context) {
            drop_range(range);
        }
    }
}

CALL(MemAlloc, _v2, 3020, A_CONTEXT, (void **start, size_t size), (start, size)) {
    return add_range(DEVICE, start, size);
}

CALL(MemHostAlloc, , 2020, A_CONTEXT, (void **start, size_t size, unsigned flags),
     (start, size, flags)) {
    (void)flags;
    return add_range(ALLOCATED, start, size);
}

CALL(MemHostRegister, _v2, 6050, A_CONTEXT, (void *start, size_t size, unsigned flags),
     (start, size, flags)) {
    (void)flags;
    return find_range(start, size) ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
                                   : add_range(REGISTERED, &start, size);
}

CALL(MemHostUnregister, , 4000, A_CONTEXT, (void *start), (start)) {
    Range *range = find_range(start, 1);
    CUresult refusal = check_unsafe_call();
    if (refusal || !range || range->kind != REGISTERED || range->start != start) {
        return refusal ? refusal : CUDA_ERROR_INVALID_VALUE;
    }
    finish_context(range->context);
    drop_range(range);
    return CUDA_SUCCESS;
}

CALL(PointerGetAttributes, , 7000, A_START,
     (unsigned count, const CUpointer_attribute *which, void **values, CUdeviceptr address),
     (count, which, values, address)) {
    const Range *range = find_range(pointer(address), 1);
    const Range known = range ? *range : (Range){0};
    const unsigned types[] = {0, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_HOST};
    for (unsigned i = 0; i < count; i++) {
        switch (which[i]) {
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
            *(unsigned *)values[i] = types[known.kind];
            break;
        case CU_POINTER_ATTRIBUTE_IS_MANAGED:
            *(unsigned *)values[i] = 0;
            break;
        case CU_POINTER_ATTRIBUTE_HOST_POINTER:
            *(CUdeviceptr *)values[i] = known.kind == DEVICE ? 0 : address;
            break;
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
            *(int *)values[i] = range ? known.context->device : CU_DEVICE_INVALID;
            break;
        case CU_POINTER_ATTRIBUTE_BUFFER_ID:
            *(unsigned long long *)values[i] = known.id;
            break;
        case CU_POINTER_ATTRIBUTE_CONTEXT:
            *(CUcontext *)values[i] = known.context;
            break;
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
            *(CUdeviceptr *)values[i] = (CUdeviceptr)known.start;
            break;
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
            *(size_t *)values[i] = known.size;
            break;
        default:
            return CUDA_ERROR_INVALID_VALUE;
        }
    }
    return CUDA_SUCCESS;
}

// Checks one side of a copy, and moves `at` to its bytes. The first byte decides the kind.
static bool locate(char **at, size_t span, CUmemorytype type, Kind *kind) {
    const Range *range = find_range(*at, 1);
    *kind = range ? range->kind : UNUSED;
    if (!*at || (range && span > (size_t)(range->start + range->size - *at)) ||
        (type == CU_MEMORYTYPE_DEVICE && !range)) {
        return false;
    }
    *at += *kind == DEVICE ? range->size : 0;
    return true;
}

static CUresult copy(Work work, CUmemorytype to_type, CUmemorytype from_type, CUstream handle,
                     Timing timing) {
    if (!work.width || !work.height) {
        return CUDA_SUCCESS;
    }
    CUstream stream = find_stream(handle);
    size_t span = (work.height - 1) * work.from_pitch + work.width;
    Kind to = UNUSED;
    Kind from = UNUSED;
    if (work.width > work.to_pitch || work.width > work.from_pitch ||
        !locate(&work.to, (work.height - 1) * work.to_pitch + work.width, to_type, &to) ||
        !locate(&work.from, span, from_type, &from)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    CUresult refusal = check_stream(stream);
    if (refusal) {
        return refusal;
    }
    bool immediate = !stream->capture && timing != DEFERRED;
    bool snapshots = immediate && from == UNUSED && to == DEVICE;
    if (snapshots) {
        if (timing == SYNCHRONOUS || work.width * work.height >= BLOCKING_UPLOAD) {
            finish(enqueue(stream, (Work){0}));
        }
        work.from = work.snapshot = memcpy(malloc(span), work.from, span);
    }
    uint64_t id = enqueue(stream, work);
    if (immediate && !snapshots && (timing == SYNCHRONOUS || to == UNUSED || from == UNUSED)) {
        finish(id);
    }
    return CUDA_SUCCESS;
}

static Work line(void *to, void *from, size_t size) {
    return (Work){
        .to = to, .from = from, .to_pitch = size, .from_pitch = size, .width = size, .height = 1};
}

#define LINEAR_COPY(name, suffix, version, to_type, from_type)                                     \
    STREAM_CALL(name, suffix, _ptds, version, (void *to, void *from, size_t size),                 \
                (to, from, size)) {                                                                \
        return copy(line(to, from, size), to_type, from_type, NULL, SYNCHRONOUS);                  \
    }                                                                                              \
    STREAM_CALL(name##Async, suffix, _ptsz, version,                                               \
                (void *to, void *from, size_t size, CUstream stream), (to, from, size, stream)) {  \
        return copy(line(to, from, size), to_type, from_type, stream, ASYNCHRONOUS);               \
    }

LINEAR_COPY(Memcpy, , 4000, CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED)
LINEAR_COPY(MemcpyHtoD, _v2, 3020, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST)
LINEAR_COPY(MemcpyDtoH, _v2, 3020, CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE)

// The first version, with addresses of 32 bits.
CALL(MemcpyHtoD, , 2000, A_CONTEXT, (void), ()) {
    return CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult copy_rows(const CUDA_MEMCPY2D *rows, CUstream stream, Timing timing) {
    if (!rows) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    CUdeviceptr to =
        rows->dstMemoryType == CU_MEMORYTYPE_HOST ? (CUdeviceptr)rows->dstHost : rows->dstDevice;
    CUdeviceptr from =
        rows->srcMemoryType == CU_MEMORYTYPE_HOST ? (CUdeviceptr)rows->srcHost : rows->srcDevice;
    Work work = {.to = pointer(to + rows->dstY * rows->dstPitch + rows->dstXInBytes),
                 .from = pointer(from + rows->srcY * rows->srcPitch + rows->srcXInBytes),
                 .to_pitch = rows->dstPitch,
                 .from_pitch = rows->srcPitch,
                 .width = rows->WidthInBytes,
                 .height = rows->Height};
    // A pointer that lies in an allocation must have all the rows there too.
    if ((find_range(pointer(to), 1) && find_range(pointer(to), 1) != find_range(work.to, 1)) ||
        (find_range(pointer(from), 1) &&
         find_range(pointer(from), 1) != find_range(work.from, 1))) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return copy(work, rows->dstMemoryType, rows->srcMemoryType, stream, timing);
}

STREAM_CALL(Memcpy2D, _v2, _ptds, 3020, (const CUDA_MEMCPY2D *rows), (rows)) {
    return copy_rows(rows, NULL, SYNCHRONOUS);
}

STREAM_CALL(Memcpy2DUnaligned, _v2, _ptds, 3020, (const CUDA_MEMCPY2D *rows), (rows)) {
    return copy_rows(rows, NULL, SYNCHRONOUS);
}

STREAM_CALL(Memcpy2DAsync, _v2, _ptsz, 3020, (const CUDA_MEMCPY2D *rows, CUstream stream),
            (rows, stream)) {
    return copy_rows(rows, stream, ASYNCHRONOUS);
}

#if DRIVER_VERSION >= 13000
STREAM_CALL(MemcpyBatchAsync, , _ptsz, 12080,
            (char **to, char **from, size_t *sizes, size_t count, BatchAttributes *attributes,
             const size_t *firsts, size_t kinds, size_t *failed, CUstream handle),
            (to, from, sizes, count, attributes, firsts, kinds, failed, handle)) {
    CUstream stream = find_stream(handle);
    *failed = SIZE_MAX;
    bool valid = count && kinds && firsts[0] == 0 && stream != &current->legacy;
    for (size_t i = 0; valid && i < kinds; i++) {
        valid = attributes[i].order >= IN_STREAM_ORDER && attributes[i].order <= IN_ANY_ORDER;
    }
    for (size_t i = 0; valid && i < count; i++) {
        Kind kind = UNUSED;
        valid = locate(&(char *){to[i]}, sizes[i], CU_MEMORYTYPE_UNIFIED, &kind) &&
                locate(&(char *){from[i]}, sizes[i], CU_MEMORYTYPE_UNIFIED, &kind);
        *failed = valid ? SIZE_MAX : i;
    }
    for (size_t i = 0, kind = 0; valid && i < count; i++) {
        kind += kind + 1 < kinds && firsts[kind + 1] == i;
        bool now = attributes[kind].order == DURING_THE_CALL;
        copy(line(to[i], from[i], sizes[i]), CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED, stream,
             now ? ASYNCHRONOUS : DEFERRED);
        if (now && find_range(from[i], 1)) {
            finish(enqueue(stream, (Work){0}));
        }
    }
    return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

STREAM_CALL(MemcpyBatchAsync, _v2, _ptsz, 13000,
            (char **to, char **from, size_t *sizes, size_t count, BatchAttributes *attributes,
             const size_t *firsts, size_t kinds, CUstream stream),
            (to, from, sizes, count, attributes, firsts, kinds, stream)) {
    return MemcpyBatchAsync(to, from, sizes, count, attributes, firsts, kinds, &(size_t){0},
                            stream);
}

// As a later driver might have it: the same name, with other parameters.
CALL(MemcpyHtoD, _v3, DRIVER_VERSION, NOTHING, (int *called), (called)) {
    *called = 1;
    return CUDA_SUCCESS;
}
#endif
