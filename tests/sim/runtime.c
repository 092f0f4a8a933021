// Configuration, errors, and the device's description.
#include "sim/state.h"

#include "gpu/device.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const bool gpu_is_simulated = true;

Sim sim;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Thread_local cudaError_t last_error;

#define WORKING .driver = CUDART_VERSION, .registers = true
static const DeviceKind device_kinds[] = {
    {"discrete", WORKING, .copy_engines = 2, .managed = true, .concurrent_managed = true},
    {"wsl", WORKING, .copy_engines = 1, .managed = true},
    {"no-managed", WORKING, .copy_engines = 2},
    {"integrated", .driver = CUDART_VERSION, .copy_engines = 1, .managed = true,
     .integrated = true},
    {"coherent", WORKING, .copy_engines = 2, .managed = true, .concurrent_managed = true,
     .coherent = true},
    {"none", WORKING, .startup_error = cudaErrorNoDevice},
    {"no-driver", .startup_error = cudaErrorInsufficientDriver},
    {"old-driver", .driver = 11040, .startup_error = cudaErrorInsufficientDriver},
    {"no-code", WORKING, .copy_engines = 2, .launch_error = cudaErrorNoKernelImageForDevice},
};

static void configure(SimConfig config) {
    config.memory = config.memory ? config.memory : 8 * GIB;
    config.pinned = config.pinned ? config.pinned : SIZE_MAX;
    sim.config = config;
    sim.device = NULL;
    for (size_t i = 0; i < COUNT_OF(device_kinds); i++) {
        if (strcmp(config.device ? config.device : "discrete", device_kinds[i].name) == 0) {
            sim.device = &device_kinds[i];
        }
    }
    if (!sim.device) {
        static const DeviceKind unknown = {"none", WORKING, .startup_error = cudaErrorNoDevice};
        fputs("SIMULATED: MEMSTRAT_SIM_DEVICE names no kind of device\n", stderr);
        sim.device = &unknown;
    }
    sim.counters =
        (SimCounters){.live_objects = sim.counters.live_objects, .queued = sim.counters.queued};
    sim.sticky = last_error = cudaSuccess;
    sim.random = config.seed;
    sim.host_ns = max_size(sim.host_ns, 1);
}

// A number, with an optional binary K, M or G.
static size_t number_from(const char *name) {
    const char *text = getenv(name);
    char *unit = NULL;
    size_t number = text ? strtoull(text, &unit, 10) : 0;
    const char *units = "KMG";
    const char *found = unit && *unit ? strchr(units, *unit) : NULL;
    return found ? number << (10 * (found - units + 1)) : number;
}

void sim_lock(void) {
    pthread_mutex_lock(&lock);
    if (!sim.device) {
        configure((SimConfig){
            .device = getenv("MEMSTRAT_SIM_DEVICE"),
            .memory = number_from("MEMSTRAT_SIM_MEMORY"),
            .pinned = number_from("MEMSTRAT_SIM_PINNED"),
            .seed = number_from("MEMSTRAT_SIM_SEED"),
            .fail_call = number_from("MEMSTRAT_SIM_FAIL"),
            .fail_code = (int)number_from("MEMSTRAT_SIM_FAIL_CODE"),
            .no_tracing = number_from("MEMSTRAT_SIM_NO_TRACING") != 0,
            .launch_blocking = number_from("CUDA_LAUNCH_BLOCKING") != 0,
        });
    }
}

void sim_unlock(void) {
    pthread_mutex_unlock(&lock);
}

void sim_configure(SimConfig config) {
    sim_lock();
    configure(config);
    sim_unlock();
}

SimCounters sim_counters(void) {
    sim_lock();
    SimCounters counters = sim.counters;
    sim_unlock();
    return counters;
}

cudaError_t sim_enter(const char *call) {
    sim_lock();
    sim.host_ns += 1000;
    if (sim.device->startup_error) {
        return sim.device->startup_error;
    }
    if (++sim.counters.calls != sim.config.fail_call) {
        return sim.sticky;
    }
    cudaError_t code = sim.config.fail_code ? (cudaError_t)sim.config.fail_code : cudaErrorUnknown;
    sim.counters.failed_call = call;
    if (code == cudaErrorIllegalAddress || code == cudaErrorLaunchFailure) {
        sim.sticky = code;
    }
    return code;
}

cudaError_t sim_leave(cudaError_t result) {
    result = result ? result : sim.sticky;
    last_error = result ? result : last_error;
    sim_unlock();
    return result;
}

cudaError_t sim_violation(cudaError_t code, const char *format, ...) {
    if (sim.counters.violations++ == 0) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(sim.counters.first_violation, sizeof sim.counters.first_violation, format,
                  arguments);
        va_end(arguments);
        fprintf(stderr, "SIMULATED: a rule of CUDA was broken: %s\n", sim.counters.first_violation);
    }
    return code;
}

void *sim_allocate(size_t bytes) {
    void *memory = NULL;
    if (posix_memalign(&memory, 256, max_size(bytes, 1)) != 0) {
        fputs("SIMULATED: the stand-in itself is out of memory\n", stderr);
        abort();
    }
    return memset(memory, 0, bytes);
}

cudaError_t cudaGetLastError(void) {
    sim_lock();
    cudaError_t result = sim.sticky ? sim.sticky : last_error;
    last_error = cudaSuccess;
    sim_unlock();
    return result;
}

const char *cudaGetErrorName(cudaError_t error) {
#define NAMED(code)                                                                                \
    { code, #code }
    static const struct {
        cudaError_t code;
        const char *name;
    } names[] = {
        NAMED(cudaSuccess),
        NAMED(cudaErrorInvalidValue),
        NAMED(cudaErrorMemoryAllocation),
        NAMED(cudaErrorInsufficientDriver),
        NAMED(cudaErrorNoDevice),
        NAMED(cudaErrorInvalidDevice),
        NAMED(cudaErrorNoKernelImageForDevice),
        NAMED(cudaErrorInvalidResourceHandle),
        NAMED(cudaErrorNotReady),
        NAMED(cudaErrorIllegalAddress),
        NAMED(cudaErrorLaunchFailure),
        NAMED(cudaErrorNotSupported),
        NAMED(cudaErrorHostMemoryAlreadyRegistered),
        NAMED(cudaErrorHostMemoryNotRegistered),
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i].code == error) {
            return names[i].name;
        }
    }
    return "cudaErrorUnknown";
}

const char *cudaGetErrorString(cudaError_t error) {
    return error ? "simulated" : "no error";
}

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
    if (!result) {
        *count = 1;
    }
    return sim_leave(result);
}

static cudaError_t enter_on_device(const char *call, int device) {
    cudaError_t result = sim_enter(call);
    return result || device == 0 ? result : cudaErrorInvalidDevice;
}

cudaError_t cudaSetDevice(int device) {
    return sim_leave(enter_on_device(__func__, device));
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
            .managedMemory = sim.device->managed,
            .concurrentManagedAccess = sim.device->concurrent_managed,
            .pageableMemoryAccess = sim.device->coherent,
            .pciDomainID = 0xFFFF, // Where no real device is, so that no NUMA node is found.
        };
        snprintf(prop->name, sizeof prop->name, "stand-in (%s)", sim.device->name);
    }
    return sim_leave(result);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device) {
    cudaError_t result = enter_on_device(__func__, device);
    if (!result && attr != cudaDevAttrMemoryClockRate) {
        result = sim_violation(cudaErrorInvalidValue, "attribute %d is not modelled", (int)attr);
    }
    if (!result) {
        *value = 2000000;
    }
    return sim_leave(result);
}

bool activity_begin(ActivityLog *log, Error *why) {
    sim_lock();
    bool available = !sim.config.no_tracing;
    sim.log = available ? log : NULL;
    sim_unlock();
    return available || FAIL(why, ERROR_UNAVAILABLE, "CUPTI was not found (simulated)");
}

uint64_t activity_now_ns(void) {
    sim_lock();
    uint64_t now_ns = sim.host_ns;
    sim_unlock();
    return now_ns;
}

void activity_end(ActivityLog *log) {
    (void)log;
    sim.log = NULL;
}
