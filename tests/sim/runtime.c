// Configuration and errors.
#include "sim/state.h"

#include "platform/device.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const bool gpu_is_simulated = true;

Sim sim;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Thread_local cudaError_t last_error;
_Thread_local int current_gpu;

#define WORKING .driver = CUDART_VERSION, .registers = true
static const DeviceKind device_kinds[] = {
    {"discrete", WORKING, .copy_engines = 2, .managed = true, .concurrent_managed = true},
    {"cuda-12", .driver = 12040, .registers = true, .copy_engines = 2, .managed = true,
     .concurrent_managed = true},
    {"hmm", WORKING, .copy_engines = 2, .managed = true, .concurrent_managed = true,
     .pageable = true},
    {"wsl", WORKING, .copy_engines = 1, .managed = true, .aliases_registered = true},
    {"no-register", WORKING, .copy_engines = 2, .refuses_registering = true},
    {"no-managed", WORKING, .copy_engines = 2},
    {"integrated", .driver = CUDART_VERSION, .copy_engines = 1, .managed = true,
     .integrated = true},
    {"coherent", WORKING, .copy_engines = 2, .managed = true, .concurrent_managed = true,
     .pageable = true, .coherent = true},
    {"none", WORKING, .startup_error = cudaErrorNoDevice},
    {"no-driver", .startup_error = cudaErrorInsufficientDriver},
    {"old-driver", .driver = 11040, .startup_error = cudaErrorInsufficientDriver},
    {"no-code", WORKING, .copy_engines = 2, .launch_error = cudaErrorNoKernelImageForDevice},
};

// As the driver does, it stops at the first entry that is no GPU.
static void choose_visible(size_t gpus) {
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    for (sim.gpu_count = 0; (size_t)sim.gpu_count < gpus; sim.gpu_count++) {
        char *end = NULL;
        size_t gpu = list ? strtoul(list, &end, 10) : (size_t)sim.gpu_count;
        if (gpu >= gpus || (list && end == list)) {
            break;
        }
        sim.visible[sim.gpu_count] = (int)gpu;
        list = list ? end + (*end == ',') : NULL;
    }
    for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
        sim.defaults[gpu].gpu = gpu;
        sim.defaults[gpu].next =
            gpu + 1 < MAX_GPUS ? &sim.defaults[gpu + 1] : sim.defaults[gpu].next;
        sim.sticky[gpu] = cudaSuccess;
    }
}

bool sim_is_odd(int gpu, const char *oddity) {
    return sim.config.oddity && (size_t)gpu == sim.config.odd_gpu &&
           strcmp(sim.config.oddity, oddity) == 0;
}

void sim_count_object(void) {
    sim.counters.live_objects++;
    sim.counters.allocations++;
}

static void configure(SimConfig config) {
    choose_visible(min_size(MAX_GPUS, max_size(1, config.gpus)));
    config.memory = config.memory ? config.memory : 8 * GIB;
    config.pinned = config.pinned ? config.pinned : SIZE_MAX;
    config.link_rate = config.link_rate ? config.link_rate : 16;
    config.host_rate = config.host_rate ? config.host_rate : 8;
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
    last_error = cudaSuccess;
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
            .gpus = number_from("MEMSTRAT_SIM_GPUS"),
            .odd_gpu = number_from("MEMSTRAT_SIM_ODD_GPU"),
            .oddity = getenv("MEMSTRAT_SIM_ODDITY"),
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

static void lock_for_fork(void) {
    pthread_mutex_lock(&lock);
}

static void begin_as_child(void) {
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    sim.is_forked = sim.is_started;
}

__attribute__((constructor)) static void hook_fork(void) {
    pthread_atfork(lock_for_fork, sim_unlock, begin_as_child);
}

bool gpu_driver_is_loaded(void) {
    sim_lock();
    bool started = sim.is_started;
    sim_unlock();
    return started;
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

static _Thread_local const char *running_call;

// Questions about the hardware need no context, so a lost one does not fail them.
static cudaError_t sticky_error(void) {
    cudaError_t code = sim.sticky[current_gpu];
    bool question =
        code && running_call &&
        (strstr(running_call, "GetDevice") || strstr(running_call, "DeviceGetAttribute") ||
         strstr(running_call, "GetVersion"));
    return question ? cudaSuccess : code;
}

cudaError_t sim_enter(const char *call) {
    sim_lock();
    running_call = call;
    sim.host_ns += 1000;
    if (sim.device->startup_error) {
        return sim.device->startup_error;
    }
    if (sim.is_forked) {
        return sim_violation(cudaErrorInitializationError, "%s in the child of a fork", call);
    }
    sim.is_started = true;
    if (++sim.counters.calls != sim.config.fail_call) {
        return sticky_error();
    }
    cudaError_t code = sim.config.fail_code ? (cudaError_t)sim.config.fail_code : cudaErrorUnknown;
    sim.counters.failed_call = call;
    if (code == cudaErrorIllegalAddress || code == cudaErrorLaunchFailure) {
        sim.sticky[current_gpu] = code;
    }
    return code;
}

cudaError_t sim_leave(cudaError_t result) {
    result = result ? result : sticky_error();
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
        fputs("SIMULATED: the simulator itself is out of memory\n", stderr);
        abort();
    }
    return memset(memory, 0, bytes);
}

cudaError_t cudaGetLastError(void) {
    sim_lock();
    cudaError_t result = sim.sticky[current_gpu] ? sim.sticky[current_gpu] : last_error;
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
        NAMED(cudaErrorOperatingSystem),
        NAMED(cudaErrorSystemNotReady),
        NAMED(cudaErrorStreamCaptureUnsupported),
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

bool activity_begin(ActivityLog *log, Error *why) {
    sim_lock();
    bool available = !sim.config.no_tracing;
    sim.log = available ? log : NULL;
    log->has_migrations = available && log->wants_migrations && sim.device->concurrent_managed &&
                          !sim.device->coherent;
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
