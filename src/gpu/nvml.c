// Loads NVML, which comes with the driver.
#include "base/symbol.h"
#include "gpu/monitor.h"

bool nvml_load(NvmlFunctions *call) {
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library) {
        return false;
    }
    bool usable = LOAD_SYMBOL(library, "nvmlInit_v2", call->start) &&
                  LOAD_SYMBOL(library, "nvmlShutdown", call->stop) &&
                  LOAD_SYMBOL(library, "nvmlDeviceGetHandleByPciBusId_v2", call->find_by_bus);
    (void)LOAD_SYMBOL(library, "nvmlDeviceGetCurrPcieLinkGeneration", call->generation);
    (void)LOAD_SYMBOL(library, "nvmlDeviceGetCurrPcieLinkWidth", call->width);
    (void)LOAD_SYMBOL(library, "nvmlDeviceGetMaxPcieLinkGeneration", call->max_generation);
    (void)LOAD_SYMBOL(library, "nvmlDeviceGetMaxPcieLinkWidth", call->max_width);
    (void)LOAD_SYMBOL(library, "nvmlDeviceGetComputeRunningProcesses_v3", call->processes);
    (void)LOAD_SYMBOL(library, "nvmlDeviceGetMigMode", call->mig_mode);
    (void)(LOAD_SYMBOL(library, "nvmlDeviceGetCurrentClocksEventReasons", call->throttle_reasons) ||
           LOAD_SYMBOL(library, "nvmlDeviceGetCurrentClocksThrottleReasons",
                       call->throttle_reasons));
    dlclose(library);
    return usable;
}
