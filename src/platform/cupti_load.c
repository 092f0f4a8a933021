// Finds CUPTI at run time, for memstrat's own traces and for the watcher of other programs.
#include "base/loader.h"
#include "platform/cupti_abi.h"

#include <cuda_runtime_api.h>

// NVIDIA's wheel lies beside the Python package.
static const char *const folders[] = {
    "/../nvidia/cu13/lib/",   "/../nvidia/cuda_cupti/lib/",         "", (MEMSTRAT_CUPTI_FOLDER "/"),
    "/usr/local/cuda/lib64/", "/usr/local/cuda/extras/CUPTI/lib64/"};
// Two copies in one process collide, so one that is loaded wins, whatever its version.
static const Library library = {
    .title = "CUPTI",
    .fix = "",
    .variable = "MEMSTRAT_CUPTI",
    .file = "libcupti.so",
    .version = CUDART_VERSION / 1000,
    .oldest_loaded = 12,
    .newest_loaded = 19,
    .folders = folders,
    .folder_count = COUNT_OF(folders),
};

void *cupti_load(CuptiFunctions *call, Error *why) {
    const Import imports[] = {
        {"cuptiSubscribe", (void *)&call->subscribe},
        {"cuptiUnsubscribe", (void *)&call->unsubscribe},
        {"cuptiActivityRegisterCallbacks", (void *)&call->register_buffers},
        {"cuptiActivityEnable", (void *)&call->enable},
        {"cuptiActivityDisable", (void *)&call->disable},
        {"cuptiActivityFlushAll", (void *)&call->flush},
        {"cuptiActivityGetNextRecord", (void *)&call->next_record},
        {"cuptiActivityGetNumDroppedRecords", (void *)&call->dropped_records},
        {"cuptiGetTimestamp", (void *)&call->timestamp},
        {"cuptiGetResultString", (void *)&call->describe},
        {"cuptiActivityConfigureUnifiedMemoryCounter", (void *)&call->choose_counters,
         .is_optional = true},
    };
    return library_load(&library, imports, COUNT_OF(imports), why);
}

bool cupti_succeeded(const CuptiFunctions *call, int result, Error *why) {
    if (result == ABI_HAS_SUBSCRIBER) {
        return FAIL(why, ERROR_UNAVAILABLE, "CUPTI is taken by a profiler or another tool");
    }
    const char *text = "unknown error";
    if (result != ABI_SUCCESS) {
        call->describe(result, &text);
        return FAIL(why, ERROR_UNAVAILABLE, "CUPTI would not start: %s", text);
    }
    return true;
}

bool cupti_count_migrations(const CuptiFunctions *call, uint32_t scope, size_t device) {
    AbiCounterChoice choices[ABI_DEVICE_FAULTS];
    for (uint32_t i = 0; i < COUNT_OF(choices); i++) {
        choices[i] = (AbiCounterChoice){scope, ABI_MIGRATED_TO_DEVICE + i, (uint32_t)device, 1};
    }
    return call->choose_counters &&
           call->choose_counters(choices, COUNT_OF(choices)) == ABI_SUCCESS &&
           call->enable(ABI_KIND_UNIFIED_COUNTER) == ABI_SUCCESS;
}
