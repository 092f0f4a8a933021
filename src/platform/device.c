#include "platform/device.h"

#include "platform/process.h"
#include "platform/system.h"

#include <math.h>
#include <stdatomic.h>

// The generation of the process that started CUDA, counted from 1.
static atomic_uint started_in;

bool gpu_check_fork(Error *error) {
    return started_in == 0 || started_in == process_generation() + 1 ||
           FAIL(error, ERROR_UNAVAILABLE,
                "this process is a fork of one that had used CUDA, so it cannot use the GPU; fork "
                "before that, or start a new process (in Python, multiprocessing's \"spawn\")");
}

bool gpu_count(size_t *count, Error *error) {
    int devices = 0;
    if (!gpu_check_fork(error) ||
        !cuda_started(error, cudaGetDeviceCount(&devices), "cudaGetDeviceCount")) {
        return false;
    }
    started_in = process_generation() + 1;
    process_close_at_exit();
    *count = (size_t)devices;
    return CUDA_OK_AS(error, devices > 0 ? cudaSuccess : cudaErrorNoDevice, "cudaGetDeviceCount");
}

bool gpu_note_use(Error *error) {
    return started_in ? gpu_check_fork(error) : gpu_count(&(size_t){0}, error);
}

static const char *version_text(Arena *memory, int version) {
    return arena_string(memory, label_of("%d.%d", version / 1000, version % 1000 / 10).text);
}

static Label uuid_text(const cudaUUID_t *uuid) {
    Label text = {"GPU"};
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        bool dash = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        text = label_of("%s%s%02x", text.text, dash ? "-" : "", (unsigned char)uuid->bytes[i]);
    }
    return text;
}

static bool all_access_concurrently(size_t count, bool *all, Error *error) {
    for (int device = 0; *all && device < (int)count; device++) {
        int concurrent = 0;
        if (!CUDA_OK(error, cudaDeviceGetAttribute(&concurrent, cudaDevAttrConcurrentManagedAccess,
                                                   device))) {
            return false;
        }
        *all = concurrent;
    }
    return true;
}

bool gpu_describe(size_t index, Arena *memory, Gpu *gpu, Error *error) {
    size_t count = 0;
    if (!gpu_count(&count, error)) {
        return false;
    }
    if (index >= count) {
        return FAIL(error, ERROR_USAGE,
                    "there is no device %zu: this machine has %s, numbered from 0", index,
                    format_count(count, "GPU").text);
    }
    struct cudaDeviceProp card;
    int memory_khz = 0; // CUDA 13 took this out of cudaDeviceProp.
    int driver = 0;
    int runtime = 0;
    int device = (int)index;
    if (!CUDA_OK(error, cudaGetDeviceProperties(&card, device)) ||
        !CUDA_OK(error, cudaDeviceGetAttribute(&memory_khz, cudaDevAttrMemoryClockRate, device)) ||
        !CUDA_OK(error, cudaDriverGetVersion(&driver)) ||
        !CUDA_OK(error, cudaRuntimeGetVersion(&runtime))) {
        return false;
    }
    double peak = 2 * 1e3 * memory_khz * card.memoryBusWidth / 8; // Two transfers a clock.
    Label bus = label_of("%04x:%02x:%02x.0", (unsigned)card.pciDomainID, (unsigned)card.pciBusID,
                         (unsigned)card.pciDeviceID);
    Label module = system_read("", "/sys/module/nvidia/version", "");
    // Where registered memory has another address on the GPU, as on WSL, a batched copy of it
    // faults.
    gpu->copies_in_batches =
        driver >= 12080 && runtime >= 12080 && card.canUseHostPointerForRegisteredMem;
    gpu->fork_keeps_pins = gpu_is_simulated || system_fork_keeps_pins("");
    gpu->registering_is_pinning = card.hostRegisterSupported && gpu->fork_keeps_pins &&
                                  card.canUseHostPointerForRegisteredMem &&
                                  !card.pageableMemoryAccessUsesHostPageTables;
    gpu->discards = driver >= 13000 && CUDART_VERSION >= 13000;
    gpu->facts = (Device){
        .name = arena_string(memory, card.name),
        .index = index,
        .uuid = arena_string(memory, uuid_text(&card.uuid).text),
        .compute_capability = arena_string(memory, label_of("%d.%d", card.major, card.minor).text),
        .pci_bus_id = arena_string(memory, bus.text),
        .multiprocessors = (size_t)card.multiProcessorCount,
        .memory_bytes = card.totalGlobalMem,
        .l2_bytes = (size_t)card.l2CacheSize,
        .peak_bytes_per_s =
            peak > 0 && !card.integrated ? peak : NAN, // Shared DRAM has no clock of its own.
        .max_block = (size_t)card.maxThreadsPerBlock,
        .shared_bytes_per_block = card.sharedMemPerBlock,
        .shared_bytes_opt_in = card.sharedMemPerBlockOptin,
        .copy_engines = card.asyncEngineCount,
        .integrated = card.integrated,
        .maps_host_memory = card.canMapHostMemory,
        .registers_host_memory = card.hostRegisterSupported,
        .managed_memory = card.managedMemory,
        .concurrent_managed_access = card.concurrentManagedAccess,
        .pageable_memory_access = card.pageableMemoryAccess,
        .host_page_tables = card.pageableMemoryAccessUsesHostPageTables,
        .driver = module.text[0] && !gpu_is_simulated ? arena_string(memory, module.text) : NULL,
        .driver_cuda = version_text(memory, driver),
        .runtime = version_text(memory, runtime),
    };
    return all_access_concurrently(count, &gpu->discards, error) &&
           (!memory->failed || FAIL_NO_MEMORY(error));
}

bool gpu_describe_current(Arena *memory, Gpu *gpu, Error *error) {
    size_t count = 0;
    int device = 0;
    return gpu_count(&count, error) && CUDA_OK(error, cudaGetDevice(&device)) &&
           gpu_describe((size_t)device, memory, gpu, error);
}

bool gpu_free_memory(const Gpu *gpu, size_t *bytes, Error *error) {
    size_t total = 0;
    if (!CUDA_OK(error, cudaMemGetInfo(bytes, &total))) {
        return false;
    }
    if (gpu->facts.integrated) { // CUDA counts the page cache as used.
        *bytes = min_size(total, system_available_memory(""));
    }
    return true;
}

bool gpu_enter(const Gpu *gpu, int *previous, Error *error) {
    int current = 0;
    *previous = -1;
    if (!gpu || !gpu_check_fork(error) || !CUDA_OK(error, cudaGetDevice(&current))) {
        return !gpu;
    }
    if (current == (int)gpu->facts.index) {
        return true;
    }
    *previous = current;
    return CUDA_OK(error, cudaSetDevice((int)gpu->facts.index));
}

void gpu_leave(int previous, Error *error) {
    if (previous >= 0) {
        CUDA_OK(error, cudaSetDevice(previous));
    }
}

bool gpu_adopt(const Gpu *gpu, Error *error) {
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    return !gpu || (CUDA_OK(error, cudaSetDevice((int)gpu->facts.index)) &&
                    CUDA_OK(error, cudaThreadExchangeStreamCaptureMode(&mode)));
}

enum cudaStreamCaptureMode gpu_relax_capture(Error *error) {
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    CUDA_OK(error, cudaThreadExchangeStreamCaptureMode(&mode));
    return mode;
}

void gpu_restore_capture_mode(enum cudaStreamCaptureMode before, Error *error) {
    if (before != cudaStreamCaptureModeRelaxed) {
        CUDA_OK(error, cudaThreadExchangeStreamCaptureMode(&before));
    }
}
