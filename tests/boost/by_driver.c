// Finds the driver's functions by "dlsym" or by its "resolver", either with "-per-thread".
#include "boost/calls.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void *driver;
static bool per_thread;
static __typeof__(cuGetProcAddress) *resolve;

static void find(void *function, const char *name, const char *suffix, const char *thread_suffix,
                 int version) {
    void *found = NULL;
    if (resolve) {
        resolve(name, &found, version,
                per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0, NULL);
    } else {
        char symbol[64];
        snprintf(symbol, sizeof symbol, "%s%s%s", name, suffix, per_thread ? thread_suffix : "");
        found = dlsym(driver, symbol);
    }
    memcpy(function, &found, sizeof found);
}

CUresult start_cuda(const char *route, Calls *calls) {
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) {
        return CUDA_ERROR_NO_DEVICE;
    }
    if (strstr(route, "resolver")) {
        // As the runtime does, it asks the resolver for the resolver.
        find(&resolve, "cuGetProcAddress", "_v2", "", 12000);
        find(&resolve, "cuGetProcAddress", "_v2", "", 12000);
    }
    calls->per_thread = per_thread = strstr(route, "per-thread");
#define FIND(name, suffix, thread_suffix)                                                          \
    find(&calls->name, "cu" #name, suffix, thread_suffix, 12000);
    CALLS(FIND)
    find(&calls->batch_12, "cuMemcpyBatchAsync", "", "_ptsz", 12080);
    int version = 0;
    __typeof__(cuDriverGetVersion) *get_version = NULL;
    __typeof__(cuInit) *init = NULL;
    __typeof__(cuDevicePrimaryCtxRetain) *retain = NULL;
    __typeof__(cuCtxSetCurrent) *set_current = NULL;
    find(&get_version, "cuDriverGetVersion", "", "", 12000);
    find(&init, "cuInit", "", "", 12000);
    find(&retain, "cuDevicePrimaryCtxRetain", "", "", 12000);
    find(&set_current, "cuCtxSetCurrent", "", "", 12000);
    if (get_version(&version) == CUDA_SUCCESS && version >= 13000) {
        find(&calls->batch_13, "cuMemcpyBatchAsync", "_v2", "_ptsz", 13000);
    }
    CUcontext context = NULL;
    CUresult result = init(0);
    result = result ? result : retain(&context, 0);
    return result ? result : set_current(context);
}
