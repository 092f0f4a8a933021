// Look-ups, devices and contexts. DRIVER_VERSION says which functions exist.
#include "boost/driver/state.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *name;
    int version;
    Function *legacy, *per_thread;
} Offer;

// Where a caller keeps a function that it has looked up.
typedef struct {
    const char *name;
    cuuint64_t flags;
    void **place;
} LookUp;

enum { MAX_OFFERS = 128, MAX_LOOK_UPS = 512 };

static LookUp look_ups[MAX_LOOK_UPS];
static size_t look_up_count;
static Offer offers[MAX_OFFERS];
static size_t offer_count;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pid_t starter;
static struct CUctx_st contexts[GPUS];
static _Thread_local bool in_per_thread_call;
_Thread_local CUcontext current;

void offer(const char *name, int version, Function *legacy, Function *per_thread) {
    offers[offer_count++] = (Offer){name, version, legacy, per_thread ? per_thread : legacy};
}

void lock(void) {
    pthread_mutex_lock(&mutex);
}

void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void survive_fork(void) {
    pthread_atfork(lock, unlock, unlock);
}

bool null_is_per_thread(void) {
    return in_per_thread_call;
}

CUresult enter(Need need, bool per_thread) {
    lock();
    in_per_thread_call = per_thread;
    if (need != NOTHING && starter != getpid()) {
        return CUDA_ERROR_NOT_INITIALIZED;
    }
    return need == A_CONTEXT && !current ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult leave(CUresult result) {
    unlock();
    if (getenv("MEMSTRAT_SIM_SLOW")) { // The copies of many threads then overlap, even on one core.
        usleep(200);
    }
    return result;
}

__attribute__((destructor)) static void show_look_ups(void) {
    for (size_t i = 0; getenv("MEMSTRAT_SIM_SHOW_LOOK_UPS") && i < look_up_count; i++) {
        Dl_info image;
        if (dladdr(*look_ups[i].place, &image)) {
            printf("%s %d %s\n", look_ups[i].name, (int)look_ups[i].flags, image.dli_fname);
        }
    }
}

CALL(GetProcAddress, _v2, 12000, NOTHING,
     (const char *name, void **found, int version, cuuint64_t flags, int *status),
     (name, found, version, flags, status)) {
    if (!name || !found || version > DRIVER_VERSION) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    Offer best = {0};
    int missing = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (const Offer *one = offers; one < offers + offer_count; one++) {
        if (strcmp(one->name, name) == 0) {
            missing = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
            best = one->version <= version && one->version > best.version ? *one : best;
        }
    }
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    memcpy(found, per_thread ? &best.per_thread : &best.legacy, sizeof *found);
    Dl_info image;
    if (*found && look_up_count < MAX_LOOK_UPS && dladdr(found, &image)) { // Not on a stack.
        look_ups[look_up_count++] = (LookUp){best.name, flags, found};
    }
    if (status) {
        *status = *found ? CU_GET_PROC_ADDRESS_SUCCESS : missing;
    }
    return CUDA_SUCCESS;
}

CALL(GetProcAddress, , 11030, NOTHING,
     (const char *name, void **found, int version, cuuint64_t flags),
     (name, found, version, flags)) {
    CUresult result = GetProcAddress_v2(name, found, version, flags, NULL);
    return result || *found ? result : CUDA_ERROR_NOT_FOUND;
}

// The tables are NVIDIA's private interface, without which their runtime does not start.
CALL(GetExportTable, , 3000, NOTHING, (const void **table, const CUuuid *id), (table, id)) {
    (void)id;
    *table = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

CALL(DriverGetVersion, , 2020, NOTHING, (int *version), (version)) {
    *version = DRIVER_VERSION;
    return CUDA_SUCCESS;
}

CALL(Init, , 2000, NOTHING, (unsigned flags), (flags)) {
    starter = starter ? starter : getpid();
    if (flags) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return starter == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CALL(DeviceGetCount, , 2000, A_START, (int *count), (count)) {
    *count = GPUS;
    return CUDA_SUCCESS;
}

CALL(DeviceGetAttribute, , 2000, A_START, (int *value, CUdevice_attribute which, CUdevice device),
     (value, which, device)) {
    *value = which == CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING ||
             which == CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED ||
             (which == CU_DEVICE_ATTRIBUTE_INTEGRATED && getenv("MEMSTRAT_SIM_INTEGRATED"));
    if (which == CU_DEVICE_ATTRIBUTE_MAX_PITCH) {
        *value = INT32_MAX;
    }
    return device < GPUS ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CALL(DevicePrimaryCtxRetain, , 7000, A_START, (CUcontext * context, CUdevice device),
     (context, device)) {
    *context = &contexts[device];
    contexts[device].device = device;
    contexts[device].users++;
    contexts[device].legacy.context = *context;
    return CUDA_SUCCESS;
}

// The handle stays the same.
CALL(DevicePrimaryCtxReset, _v2, 11000, A_START, (CUdevice device), (device)) {
    finish_context(&contexts[device]);
    free_memory_of(&contexts[device]);
    contexts[device].resets++;
    return CUDA_SUCCESS;
}

CALL(DevicePrimaryCtxRelease, _v2, 11000, A_START, (CUdevice device), (device)) {
    return --contexts[device].users ? CUDA_SUCCESS : DevicePrimaryCtxReset_v2(device);
}

CALL(CtxSetCurrent, , 4000, A_START, (CUcontext context), (context)) {
    current = context;
    return CUDA_SUCCESS;
}

CALL(CtxGetCurrent, , 4000, A_START, (CUcontext * context), (context)) {
    *context = current;
    return CUDA_SUCCESS;
}

CALL(CtxGetDevice, , 2000, A_CONTEXT, (CUdevice * device), (device)) {
    *device = current->device;
    return CUDA_SUCCESS;
}

CALL(CtxGetId, , 12000, A_CONTEXT, (CUcontext context, unsigned long long *id), (context, id)) {
    context = context ? context : current;
    *id = 1 + context->resets * GPUS + (unsigned)context->device;
    return CUDA_SUCCESS;
}

CALL(CtxSynchronize, , 2000, A_CONTEXT, (void), ()) {
    finish_context(current);
    return CUDA_SUCCESS;
}
