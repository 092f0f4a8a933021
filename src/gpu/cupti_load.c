// Finds CUPTI at run time, for memstrat's own traces and for the watcher of other programs.
#include "base/format.h"
#include "base/loader.h"
#include "base/symbol.h"
#include "gpu/cupti_abi.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 19 };

// Two copies in one process collide, so one that is loaded wins, whatever its version. NVIDIA's
// wheel lies beside the Python package.
static void *open_library(void) {
    const int flags = RTLD_NOW | RTLD_NODELETE; // It hooks the driver, so it must stay loaded.
    const char *chosen = getenv("MEMSTRAT_CUPTI");
    if (chosen && chosen[0]) {
        return dlopen(chosen, flags);
    }
    static const char *const folders[] = {"/../nvidia/cu13/lib/",
                                          "/../nvidia/cuda_cupti/lib/",
                                          "",
                                          (MEMSTRAT_CUPTI_FOLDER "/"),
                                          "/usr/local/cuda/lib64/",
                                          "/usr/local/cuda/extras/CUPTI/lib64/"};
    void *library = NULL;
    for (int major = OLDEST_MAJOR; !library && major <= NEWEST_MAJOR; major++) {
        library = dlopen(label_of("libcupti.so.%d", major).text, flags | RTLD_NOLOAD);
    }
    return library ? library
                   : load_from_folders(label_of("libcupti.so.%d", CUDART_VERSION / 1000).text,
                                       folders, COUNT_OF(folders));
}

void *cupti_load(CuptiFunctions *call, Error *why) {
    void *library = open_library();
    if (!library) {
        error_set(why, ERROR_UNAVAILABLE,
                  "CUPTI was not found; set MEMSTRAT_CUPTI to the path of libcupti.so.%d",
                  CUDART_VERSION / 1000);
        return NULL;
    }
    bool complete =
        LOAD_SYMBOL(library, "cuptiSubscribe", call->subscribe) &&
        LOAD_SYMBOL(library, "cuptiUnsubscribe", call->unsubscribe) &&
        LOAD_SYMBOL(library, "cuptiActivityRegisterCallbacks", call->register_buffers) &&
        LOAD_SYMBOL(library, "cuptiActivityEnable", call->enable) &&
        LOAD_SYMBOL(library, "cuptiActivityDisable", call->disable) &&
        LOAD_SYMBOL(library, "cuptiActivityFlushAll", call->flush) &&
        LOAD_SYMBOL(library, "cuptiActivityGetNextRecord", call->next_record) &&
        LOAD_SYMBOL(library, "cuptiActivityGetNumDroppedRecords", call->dropped_records) &&
        LOAD_SYMBOL(library, "cuptiGetTimestamp", call->timestamp) &&
        LOAD_SYMBOL(library, "cuptiGetResultString", call->describe);
    (void)LOAD_SYMBOL(library, "cuptiActivityConfigureUnifiedMemoryCounter", call->choose_counters);
    return complete || FAIL(why, ERROR_UNAVAILABLE, "the CUPTI library lacks the activity API")
               ? library
               : NULL;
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
