// The two APIs share their handles and the numbers of their errors.
#include "boost/driver.h"

#include "platform/device.h"
#include "platform/system.h"

#include <pthread.h>
#include <sys/mman.h>

Driver driver;
static bool is_whole;
static atomic_bool cannot_pin; // Trying again for every copy would cost more than the copy.

static _Thread_local struct {
    CUdeviceptr start;
    size_t row_bytes;
    size_t pitch;
} rows;

static void load(void) {
    is_whole = true;
#define LOAD(function)                                                                             \
    driver.function = (__typeof__(driver.function))driver_function(#function);                     \
    is_whole &= driver.function != NULL;
    DRIVER_FUNCTIONS(LOAD)
}

bool driver_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return pthread_once(&once, load) == 0 && is_whole;
}

bool allocation_at(CUdeviceptr address, Allocation *found) {
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *answers[] = {&found->type, &found->is_managed, &found->device, &found->start,
                       &found->bytes};
    *found = (Allocation){0};
    return driver.cuPointerGetAttributes(COUNT_OF(asked), asked, answers, address) == CUDA_SUCCESS;
}

void driver_set_rows(CUdeviceptr start, size_t row_bytes, size_t pitch) {
    rows.start = start;
    rows.row_bytes = row_bytes;
    rows.pitch = pitch;
}

static CUresult copy_bytes(CUdeviceptr device, char *host, size_t bytes, bool up, CUstream stream) {
    return up ? driver.cuMemcpyHtoDAsync_v2(device, host, bytes, stream)
              : driver.cuMemcpyDtoHAsync_v2(host, device, bytes, stream);
}

static CUresult copy_rows(CUdeviceptr device, void *host, size_t count, bool up, CUstream stream) {
    CUDA_MEMCPY2D copy = {
        .srcMemoryType = up ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .dstMemoryType = up ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
        .srcHost = host,
        .dstHost = host,
        .srcDevice = device,
        .dstDevice = device,
        .srcPitch = up ? rows.row_bytes : rows.pitch,
        .dstPitch = up ? rows.pitch : rows.row_bytes,
        .WidthInBytes = rows.row_bytes,
        .Height = count,
    };
    return driver.cuMemcpy2DAsync_v2(&copy, stream);
}

// A chunk may begin and end within a row.
cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    bool up = kind == cudaMemcpyHostToDevice;
    CUdeviceptr device = (CUdeviceptr)(up ? dst : src);
    char *host = up ? (char *)src : dst;
    if (rows.pitch == 0) {
        return (cudaError_t)copy_bytes(device, host, count, up, stream);
    }
    CUresult result = CUDA_SUCCESS;
    for (size_t done = 0, bytes = 0; result == CUDA_SUCCESS && done < count; done += bytes) {
        size_t offset = device - rows.start + done;
        size_t column = offset % rows.row_bytes;
        CUdeviceptr place = rows.start + offset / rows.row_bytes * rows.pitch + column;
        size_t whole = column ? 0 : (count - done) / rows.row_bytes;
        bytes = whole ? whole * rows.row_bytes : min_size(count - done, rows.row_bytes - column);
        result = whole ? copy_rows(place, host + done, whole, up, stream)
                       : copy_bytes(place, host + done, bytes, up, stream);
    }
    return (cudaError_t)result;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return (cudaError_t)driver.cuStreamSynchronize(stream);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return (cudaError_t)driver.cuEventCreate(event, flags);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return (cudaError_t)driver.cuEventRecord(event, stream);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    return (cudaError_t)driver.cuEventQuery(event);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return (cudaError_t)driver.cuEventSynchronize(event);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return (cudaError_t)driver.cuEventDestroy_v2(event);
}

// It is not portable, so that the pin ends with its context, as the events do. Before Linux 5.12, a
// fork would part the pin from pages that the child shares.
cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned flags) {
    (void)flags;
    if (madvise(ptr, size, MADV_WIPEONFORK) != 0 && !system_fork_keeps_pins("")) {
        return cudaErrorNotSupported;
    }
    CUresult result = driver.cuMemHostRegister_v2(ptr, size, 0);
    if (result != CUDA_SUCCESS) {
        (void)madvise(ptr, size, MADV_KEEPONFORK);
    }
    return (cudaError_t)result;
}

// Only pages of our own are pinned, as only those can be kept from a forked child.
cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags) {
    (void)pHost, (void)size, (void)flags;
    cannot_pin = true;
    return cudaErrorMemoryAllocation;
}

cudaError_t cudaHostUnregister(void *ptr) {
    return (cudaError_t)driver.cuMemHostUnregister(ptr);
}

cudaError_t cudaFreeHost(void *ptr) {
    (void)ptr;
    return cudaErrorInvalidValue;
}

// Our failures reach nobody: the driver gets the copy, and gives its own.
cudaError_t cudaGetLastError(void) {
    return cudaSuccess;
}

const char *cudaGetErrorName(cudaError_t error) {
    (void)error;
    return "";
}

void cuda_report(Error *error, cudaError_t code, const char *call, const char *place) {
    error_set(error, ERROR_FAILED, "%s gave %d at %s", call, (int)code, place);
}

// In place of platform/device.c and real.c. A device's index is that of a context here.

bool gpu_describe(size_t index, Arena *memory, Gpu *gpu, Error *error) {
    (void)memory;
    *gpu = (Gpu){.facts = {.index = index, .registers_host_memory = true},
                 .registering_is_pinning = true};
    return !cannot_pin || FAIL(error, ERROR_UNAVAILABLE, "no memory can be pinned");
}

bool gpu_adopt(const Gpu *gpu, Error *error) {
    (void)gpu;
    return FAIL(error, ERROR_FAILED, "only the program's own threads call the driver");
}

uint64_t gpu_allocation_id(const void *address) {
    CUpointer_attribute asked = CU_POINTER_ATTRIBUTE_BUFFER_ID;
    unsigned long long id = 0;
    return driver.cuPointerGetAttributes(1, &asked, (void *[]){&id}, (CUdeviceptr)address) ==
                   CUDA_SUCCESS
               ? id
               : 0;
}
