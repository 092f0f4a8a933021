// Which copies are staged, and how they keep to what the driver would have done.
#include "base/thresholds.h"
#include "boost/driver.h"
#include "staging/bounce_pool.h"
#include "staging/marks.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

enum { MAX_CONTEXTS = 16 };

// One copy of a call.
typedef struct {
    bool up;
    CUdeviceptr host, device;
    size_t host_pitch, device_pitch;
    size_t host_offset, device_offset;
    size_t bytes;
} Crossing;

static size_t extent(const CopyCall *call, size_t bytes, size_t pitch) {
    return pitch ? (bytes / call->row_bytes - 1) * pitch + call->row_bytes : bytes;
}

static Crossing crossing_of(const CopyCall *call, size_t index, bool up) {
    const CopySide *host = up ? &call->from : &call->to;
    const CopySide *device = up ? &call->to : &call->from;
    return (Crossing){
        up,           host->addresses[index], device->addresses[index], host->pitch, device->pitch,
        host->offset, device->offset,         call->bytes[index]};
}

static bool goes_up(const CopyCall *call, size_t index) {
    Allocation to;
    return call->to.said_to_be == CU_MEMORYTYPE_UNIFIED
               ? allocation_at(call->to.addresses[index], &to) && to.type == CU_MEMORYTYPE_DEVICE
               : call->to.said_to_be == CU_MEMORYTYPE_DEVICE;
}

static bool is_pageable(CUdeviceptr address) {
    Allocation found;
    return address && allocation_at(address, &found) && !found.type && !found.is_managed;
}

static BoostFate judge_memory(const CopyCall *call, size_t index, CUdevice current) {
    Crossing copy = crossing_of(call, index, goes_up(call, index));
    size_t on_device = extent(call, copy.bytes, copy.device_pitch);
    Allocation first;
    Allocation last;
    if (!is_pageable(copy.host) ||
        (copy.host_offset && !is_pageable(copy.host - copy.host_offset)) ||
        !is_pageable(copy.host + extent(call, copy.bytes, copy.host_pitch) - 1) ||
        !allocation_at(copy.device, &first) || first.type != CU_MEMORYTYPE_DEVICE ||
        first.is_managed) {
        return BOOST_NOT_PAGEABLE;
    }
    // Memory from cuMemMap ends within its range.
    bool is_sound =
        call->from.said_to_be != (copy.up ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST) &&
        first.device == current && copy.device - first.start < first.bytes &&
        copy.device - first.start >= copy.device_offset &&
        on_device <= first.bytes - (copy.device - first.start) &&
        allocation_at(copy.device + on_device - 1, &last) && last.type == CU_MEMORYTYPE_DEVICE;
    return is_sound ? BOOST_STAGED : BOOST_UNSURE;
}

static bool has_attribute(CUdevice device, CUdevice_attribute attribute) {
    int value = 1;
    return driver.cuDeviceGetAttribute(&value, attribute, device) != CUDA_SUCCESS || value;
}

static bool can_gain(const CopyCall *call, CUdevice device) {
    return pool_threads_allowed() > 1 &&
           ((!call->to.pitch && !call->from.pitch) || call->row_bytes >= SHORTEST_ROW) &&
           !has_attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED) &&
           !has_attribute(device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES);
}

// A captured copy reads its host memory again at each replay. Asking about the legacy stream fails,
// harmlessly, while a stream that it would wait for is recording.
static bool is_captured(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return driver.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

// Its next work would wait for the legacy stream, though a query or a wait of it does not.
static bool follows_legacy_stream(CUstream stream) {
    unsigned flags = 0;
    return stream != CU_STREAM_LEGACY && (driver.cuStreamGetFlags(stream, &flags) != CUDA_SUCCESS ||
                                          !(flags & CU_STREAM_NON_BLOCKING));
}

static bool is_idle(CUstream stream) {
    return driver.cuStreamQuery(stream) == CUDA_SUCCESS &&
           (!follows_legacy_stream(stream) ||
            (!is_captured(CU_STREAM_LEGACY) &&
             driver.cuStreamQuery(CU_STREAM_LEGACY) == CUDA_SUCCESS));
}

// Earlier work, such as a host function, may still have to write the source.
static bool await_earlier_work(CUstream stream) {
    CUevent event = NULL;
    if (driver.cuStreamSynchronize(stream) != CUDA_SUCCESS) {
        return false;
    }
    if (!follows_legacy_stream(stream)) {
        return true;
    }
    bool ok = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS &&
              driver.cuEventRecord(event, stream) == CUDA_SUCCESS &&
              driver.cuEventSynchronize(event) == CUDA_SUCCESS;
    return event && driver.cuEventDestroy_v2(event) == CUDA_SUCCESS && ok;
}

// To wait where the driver would have returned could be for ever, as the stream's earlier work may
// be waiting for this thread.
static bool driver_would_wait(const CopyCall *call) {
    return call->kind == SYNCHRONOUS ||
           (call->kind == ASYNCHRONOUS &&
            (call->bytes[0] >= DRIVER_WOULD_WAIT || !goes_up(call, 0)));
}

// Events belong to one context, so each has its own bounce buffers. -1 if there are too many.
static int index_of(CUcontext context) {
    static _Atomic(CUcontext) known[MAX_CONTEXTS];
    for (int i = 0; i < MAX_CONTEXTS; i++) {
        CUcontext there = NULL;
        if (atomic_compare_exchange_strong(&known[i], &there, context) || there == context) {
            return i;
        }
    }
    return -1;
}

static bool stage_one(BounceBuffers *bounce, const CopyCall *call, Crossing copy, Error *error) {
    Strided host;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are integers.
    void *places[] = {(void *)copy.host, (void *)copy.device};
    strided_begin(&host, places[0], copy.host_pitch ? call->row_bytes : copy.bytes);
    if (copy.host_pitch) {
        strided_add_outer_axis(&host, copy.bytes / call->row_bytes, (ptrdiff_t)copy.host_pitch);
    }
    driver_set_rows(copy.device, call->row_bytes, copy.device_pitch);
    return bounce_copy_strided(
        bounce, places[1], &host, copy.up ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost,
        call->stream, min_size(pool_threads_allowed(), DEFAULT_FEEDERS), error);
}

// Copying twice does no harm, so after any failure the driver gets the call, and gives its own
// code.
static BoostFate stage(const CopyCall *call, CUcontext context) {
    if (driver_would_wait(call)) {
        if (!await_earlier_work(call->stream)) {
            return BOOST_UNSURE;
        }
    } else if (!is_idle(call->stream)) {
        return BOOST_BUSY;
    }
    Error error;
    error_clear(&error);
    BounceBuffers *bounce = NULL;
    int index = index_of(context);
    if (index < 0 || !bounce_pool_take(index, call->stream, &bounce, &error) || !bounce) {
        return BOOST_NO_BUFFERS;
    }
    bounce->cuda_only_on_caller = true; // Tools then see each copy on the thread that asked for it.
    bool ok = true;
    for (size_t i = 0; ok && i < call->count; i++) {
        ok = stage_one(bounce, call, crossing_of(call, i, goes_up(call, i)), &error);
    }
    bounce_pool_give_back(bounce);
    // The driver leaves little of an upload unfinished, and careless programs rely on that.
    ok = ok &&
         (call->kind != SYNCHRONOUS || driver.cuStreamSynchronize(call->stream) == CUDA_SUCCESS);
    return ok ? BOOST_STAGED : BOOST_UNSURE;
}

// Setting up takes tens of KiB of stack, which the program has not allowed for.
static bool has_room_on_stack(void) {
    static _Thread_local size_t bytes;
    pthread_attr_t attributes;
    if (bytes == 0 && gettid() == getpid()) {
        bytes = SIZE_MAX;
    } else if (bytes == 0 && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstacksize(&attributes, &bytes);
        pthread_attr_destroy(&attributes);
    }
    return bytes >= 128 * KIB;
}

static BoostFate judge_and_stage(const CopyCall *call, size_t bytes) {
    static atomic_size_t seen_bytes;
    CUcontext context = NULL;
    CUcontext of_stream = NULL;
    CUdevice device = 0;
    if (!has_room_on_stack() || !driver_load() ||
        driver.cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context ||
        driver.cuCtxGetDevice(&device) != CUDA_SUCCESS) {
        return BOOST_UNSURE;
    }
    for (size_t i = 0; i < call->count; i++) {
        BoostFate fate = judge_memory(call, i, device);
        if (fate != BOOST_STAGED) {
            return fate;
        }
    }
    if (is_captured(call->stream)) {
        return BOOST_CAPTURED;
    }
    if (!can_gain(call, device)) {
        return BOOST_NO_GAIN;
    }
    if (atomic_fetch_add(&seen_bytes, bytes) + bytes < WORTH_STAGING) {
        return BOOST_TOO_FEW;
    }
    // Another thread's global capture forbids our waits, but not the driver's copy.
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (driver.cuStreamGetCtx(call->stream, &of_stream) != CUDA_SUCCESS || of_stream != context ||
        driver.cuThreadExchangeStreamCaptureMode(&mode) != CUDA_SUCCESS) {
        return BOOST_UNSURE;
    }
    (void)mark_copy_begin();
    BoostFate fate = stage(call, context);
    Crossing first = crossing_of(call, 0, goes_up(call, 0));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's addresses are integers.
    mark_copy_end((const void *)first.host,
                  fate == BOOST_STAGED && call->count == 1 && !first.host_pitch ? bytes : 0);
    return driver.cuThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS ? fate : BOOST_UNSURE;
}

bool boost_stage(const CopyCall *call) {
    static _Thread_local bool is_inside; // A tool's callback may copy in the middle of our copy.
    if (is_inside) {
        return false;
    }
    size_t bytes = 0;
    for (size_t i = 0; i < call->count; i++) {
        bytes += call->bytes[i];
    }
    int before = errno;
    int cancel_state = 0; // A thread that was cancelled in here would keep our locks.
    is_inside = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    BoostFate fate = judge_and_stage(call, bytes);
    pthread_setcancelstate(cancel_state, NULL);
    is_inside = false;
    errno = before;
    boost_tally()->copies[fate] += call->count;
    boost_tally()->bytes[fate] += bytes;
    return fate == BOOST_STAGED;
}
