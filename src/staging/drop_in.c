#include "staging/drop_in.h"

#include "base/thresholds.h"
#include "platform/call.h"
#include "platform/pins.h"
#include "staging/bounce_pool.h"
#include "staging/marks.h"

static bool copy_by_driver(void *device, const Strided *host, enum cudaMemcpyKind kind,
                           cudaStream_t stream, Error *error) {
    bool up = kind == cudaMemcpyHostToDevice;
    void *to = up ? device : host->data;
    const void *from = up ? host->data : device;
    if (!stream) {
        return CUDA_OK(error, cudaMemcpy(to, from, host->bytes, kind));
    }
    return CUDA_OK(error, cudaMemcpyAsync(to, from, host->bytes, kind, stream)) &&
           CUDA_OK(error, cudaStreamSynchronize(stream));
}

// In chunks, a copy that runs past its allocation would be refused only when half done.
static bool find_device(const char *memory, size_t bytes, cudaStream_t stream, int *device,
                        Error *error) {
    for (size_t end = 0; end < 2; end++) {
        struct cudaPointerAttributes found;
        if (!CUDA_OK(error, cudaPointerGetAttributes(&found, memory + end * (bytes - 1)))) {
            return false;
        }
        if (found.type != cudaMemoryTypeDevice && found.type != cudaMemoryTypeManaged) {
            return FAIL(error, ERROR_USAGE,
                        end ? "the copy runs past the end of the device memory"
                            : "the device pointer is not device memory; the destination comes "
                              "first, as in cudaMemcpy");
        }
        bool is_default = !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
        *device = is_default || found.type == cudaMemoryTypeManaged ? *device : found.device;
    }
    return true;
}

static bool is_not_recording(cudaStream_t stream, Error *error) {
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    return CUDA_OK(error, cudaStreamIsCapturing(stream, &status)) &&
           (status == cudaStreamCaptureStatusNone ||
            FAIL(error, ERROR_USAGE,
                 "the stream is recording a graph, which cannot hold a copy that needs the host; "
                 "use cudaMemcpyAsync with pinned memory"));
}

// Without a set of bounce buffers the driver does the copy. If it cannot, a small bounce is made
// for the purpose.
static bool stage(int index, void *device, const Strided *host, bool driver_can,
                  enum cudaMemcpyKind kind, cudaStream_t stream, double share, bool is_watched,
                  Error *error) {
    BounceBuffers *bounce = NULL;
    size_t threads =
        max_size(1, (size_t)(share * (double)min_size(pool_threads_allowed(), DEFAULT_FEEDERS)));
    if (!bounce_pool_take(index, stream, &bounce, error)) {
        return false;
    }
    if (bounce) {
        bounce->cuda_only_on_caller = is_watched;
        bool ok = bounce_copy_strided(bounce, device, host, kind, stream, threads, error);
        bounce_pool_give_back(bounce);
        return ok;
    }
    if (driver_can) {
        return copy_by_driver(device, host, kind, stream, error);
    }
    Arena memory = {0};
    Gpu gpu;
    BounceBuffers own = {.cuda_only_on_caller = is_watched};
    (void)(gpu_describe((size_t)index, &memory, &gpu, error) &&
           bounce_create(&own, &gpu, threads, MIB, error) &&
           bounce_copy_strided(&own, device, host, kind, stream, threads, error));
    bounce_destroy(&own, error);
    arena_free(&memory);
    return error->kind == ERROR_NONE;
}

static bool choose_and_copy(void *device, const Strided *host, enum cudaMemcpyKind kind,
                            cudaStream_t stream, double share, Error *error) {
    Whereabouts found = {PAGEABLE_MEMORY};
    bool contiguous = host->axes == 0;
    if (!memory_locate(host->data, contiguous ? host->bytes : 1, &found, error) ||
        (stream && !is_not_recording(stream, error))) {
        return false;
    }
    if (found.on_device) {
        return FAIL(
            error, ERROR_USAGE,
            "the host pointer is device memory; the destination comes first, as in cudaMemcpy");
    }
    bool driver_can = contiguous && !found.partly_pinned;
    if (driver_can && (found.kind != PAGEABLE_MEMORY || host->bytes < COPY_BY_DRIVER)) {
        return copy_by_driver(device, host, kind, stream, error);
    }
    int current = 0;
    if (!CUDA_OK(error, cudaGetDevice(&current))) {
        return false;
    }
    int index = current;
    if (find_device(device, host->bytes, stream, &index, error) &&
        (index == current || CUDA_OK(error, cudaSetDevice(index)))) {
        bool is_watched = mark_copy_begin();
        bool ok = stage(index, device, host, driver_can, kind, stream, share, is_watched, error);
        mark_copy_end(host->data, ok && contiguous ? host->bytes : 0);
        gpu_leave(index == current ? -1 : current, error);
    }
    return error->kind == ERROR_NONE;
}

bool transfer(void *device, const Strided *host, enum cudaMemcpyKind kind, cudaStream_t stream,
              double share, Error *error) {
    if (host->bytes > 0 && gpu_note_use(error)) {
        enum cudaStreamCaptureMode before = gpu_relax_capture(error);
        choose_and_copy(device, host, kind, stream, share, error);
        gpu_restore_capture_mode(before, error);
    }
    return error->kind == ERROR_NONE;
}

static memstrat_code copy(void *device, const void *host, size_t bytes, enum cudaMemcpyKind kind,
                          cudaStream_t stream) {
    Call call;
    Strided array;
    strided_begin(&array, host, bytes);
    if (call_begin(&call) &&
        ((device && host) || bytes == 0 ||
         FAIL(&call.error, ERROR_USAGE, "the %s pointer is NULL", device ? "host" : "device"))) {
        transfer(device, &array, kind, stream, 1, &call.error);
    }
    return call_end(&call);
}

memstrat_code memstrat_upload(void *device, const void *host, size_t bytes, cudaStream_t stream) {
    return copy(device, host, bytes, cudaMemcpyHostToDevice, stream);
}

memstrat_code memstrat_download(void *host, const void *device, size_t bytes, cudaStream_t stream) {
    return copy((void *)device, host, bytes, cudaMemcpyDeviceToHost, stream);
}

void memstrat_release_staging(void) {
    Call call;
    if (call_begin(&call) && bounce_pool_exist() && gpu_check_fork(&(Error){0})) {
        call_relax_capture(&call);
        bounce_pool_release(&call.error);
    }
    call_end(&call);
}
