// What the GPUs say about themselves, through the runtime and through NVML.
#include "sim/state.h"

#include "platform/monitor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The version queries work without a driver or a device.
static cudaError_t give_version(const char *call, int *version, bool of_driver) {
    cudaError_t result = sim_enter(call);
    result = sim.device->startup_error ? cudaSuccess : result;
    if (!result) {
        *version = of_driver ? sim.device->driver : CUDART_VERSION;
    }
    return sim_leave(result);
}

cudaError_t cudaDriverGetVersion(int *driverVersion) {
    return give_version(__func__, driverVersion, true);
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion) {
    return give_version(__func__, runtimeVersion, false);
}

cudaError_t cudaGetDeviceCount(int *count) {
    cudaError_t result = sim_enter(__func__);
    result = result || sim.gpu_count > 0 ? result : cudaErrorNoDevice;
    if (!result) {
        *count = sim.gpu_count;
    }
    return sim_leave(result);
}

static cudaError_t enter_on_device(const char *call, int device) {
    cudaError_t result = sim_enter(call);
    return result || (device >= 0 && device < sim.gpu_count) ? result : cudaErrorInvalidDevice;
}

// A thread can leave a GPU whose context is lost.
cudaError_t cudaSetDevice(int device) {
    sim_lock();
    int before = current_gpu;
    current_gpu = device >= 0 && device < sim.gpu_count ? device : before;
    cudaError_t result = enter_on_device(__func__, device);
    current_gpu = result && !sim.sticky[current_gpu] ? before : current_gpu;
    sim_unlock();
    return sim_leave(result);
}

cudaError_t cudaGetDevice(int *device) {
    cudaError_t result = sim_enter(__func__);
    *device = current_gpu;
    return sim_leave(result);
}

cudaError_t cudaDeviceSynchronize(void) {
    cudaError_t result = sim_enter(__func__);
    for (struct CUstream_st *stream = sim.defaults; stream; stream = stream->next) {
        queue_drain(stream);
        if (stream->recording && stream->gpu == current_gpu) { // Whichever thread records.
            stream->recording->spoilt = true;
            result = cudaErrorStreamCaptureUnsupported;
        }
    }
    return sim_leave(result);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
    cudaError_t result = enter_on_device("cudaGetDeviceProperties", device);
    if (!result) {
        *prop = (struct cudaDeviceProp){
            .major = 9,
            .multiProcessorCount = 4,
            .totalGlobalMem = sim.config.memory,
            .l2CacheSize = (int)MIB,
            .memoryBusWidth = 1024,
            .maxThreadsPerBlock = 1024,
            .sharedMemPerBlock = 48 * KIB,
            .sharedMemPerBlockOptin = 96 * KIB,
            .asyncEngineCount = sim.device->copy_engines,
            .integrated = sim.device->integrated,
            .canMapHostMemory = 1,
            .hostRegisterSupported = sim.device->registers,
            .canUseHostPointerForRegisteredMem = !sim.device->aliases_registered,
            .managedMemory = sim.device->managed,
            .concurrentManagedAccess = sim.device->concurrent_managed,
            .pageableMemoryAccess = sim.device->pageable,
            .pageableMemoryAccessUsesHostPageTables = sim.device->coherent,
            .pciDomainID = 0xFFFF, // Where no real device is, so that no NUMA node is found.
            .pciBusID = sim.visible[device],
        };
        prop->uuid.bytes[sizeof prop->uuid.bytes - 1] = (char)sim.visible[device];
        snprintf(prop->name, sizeof prop->name, "simulator (%s)", sim.device->name);
    }
    return sim_leave(result);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device) {
    cudaError_t result = enter_on_device(__func__, device);
    if (attr == cudaDevAttrMemoryClockRate) {
        *value = 2000000;
    } else if (attr == cudaDevAttrComputeCapabilityMajor ||
               attr == cudaDevAttrComputeCapabilityMinor) {
        *value = attr == cudaDevAttrComputeCapabilityMajor ? 9 : 0;
    } else if (attr == cudaDevAttrConcurrentManagedAccess) {
        *value = sim.device->concurrent_managed;
    } else if (attr == cudaDevAttrPageableMemoryAccess) {
        *value = sim.device->pageable;
    } else {
        result = sim_violation(cudaErrorInvalidValue, "attribute %d is not modelled", (int)attr);
    }
    return sim_leave(result);
}

// NVML's handle for a GPU points to its number on the machine.
static const int numbers[MAX_GPUS] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

static bool is(const void *device, const char *oddity) {
    return sim_is_odd(*(const int *)device, oddity);
}

static int succeed(void) {
    return 0;
}

static int find_by_bus(const char *pci_bus_id, void **device) {
    *device = (void *)&numbers[strtoul(strchr(pci_bus_id, ':') + 1, NULL, 16) % MAX_GPUS];
    return is(*device, "no-nvml") || sim.device->integrated;
}

static int generation(void *device, unsigned *value) {
    (void)device;
    *value = 4;
    return 0;
}

static int max_width(void *device, unsigned *value) {
    (void)device;
    *value = 16;
    return 0;
}

static int width(void *device, unsigned *value) {
    *value = is(device, "narrow") ? 4 : 16;
    return 0;
}

static int throttle_reasons(void *device, unsigned long long *bits) {
    *bits = is(device, "throttled") ? 0x41 : 0x1;
    return 0;
}

static int processes(void *device, unsigned *count, void *details) {
    (void)details;
    *count = is(device, "shared") ? 2 : 1;
    return NVML_NEEDS_MORE_ROOM;
}

static int mig_mode(void *device, unsigned *current, unsigned *pending) {
    *current = *pending = is(device, "mig");
    return 0;
}

bool nvml_load(NvmlFunctions *call) {
    *call = (NvmlFunctions){succeed,    succeed,   find_by_bus,      generation, width,
                            generation, max_width, throttle_reasons, processes,  mig_mode};
    return true;
}
