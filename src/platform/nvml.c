// Loads NVML, which comes with the driver.
#include "base/loader.h"
#include "platform/monitor.h"

bool nvml_load(NvmlFunctions *call) {
    const Import imports[] = {
        {"nvmlInit_v2", (void *)&call->start},
        {"nvmlShutdown", (void *)&call->stop},
        {"nvmlDeviceGetHandleByPciBusId_v2", (void *)&call->find_by_bus},
        {"nvmlDeviceGetCurrPcieLinkGeneration", (void *)&call->generation, .is_optional = true},
        {"nvmlDeviceGetCurrPcieLinkWidth", (void *)&call->width, .is_optional = true},
        {"nvmlDeviceGetMaxPcieLinkGeneration", (void *)&call->max_generation, .is_optional = true},
        {"nvmlDeviceGetMaxPcieLinkWidth", (void *)&call->max_width, .is_optional = true},
        {"nvmlDeviceGetComputeRunningProcesses_v3", (void *)&call->processes, .is_optional = true},
        {"nvmlDeviceGetMigMode", (void *)&call->mig_mode, .is_optional = true},
        {"nvmlDeviceGetCurrentClocksEventReasons", (void *)&call->throttle_reasons,
         .is_optional = true, .older_name = "nvmlDeviceGetCurrentClocksThrottleReasons"},
    };
    void *library = library_open("libnvidia-ml.so.1");
    return library && library_import(library, imports, COUNT_OF(imports));
}
