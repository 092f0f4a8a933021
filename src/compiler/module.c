// Through the driver's own interface, as the runtime loads such code only from CUDA 12.8 on. The
// driver's codes have the numbers of the runtime's.
#include "compiler/module.h"

#include "base/symbol.h"
#include "compiler/nvrtc.h"

#include <stdlib.h>

struct Module {
    int device;
    void *code;
    void *entry;
    int (*current_context)(void **context);
    int (*launch)(void *entry, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                  unsigned block_y, unsigned block_z, unsigned shared, cudaStream_t stream,
                  void **arguments, void **extra);
    int (*unload)(void *code);
};

static int load_code(Module *module, const Text *code) {
    int (*load)(void **code, const void *image) = NULL;
    int (*find)(void **entry, void *code, const char *name) = NULL;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!driver) {
        return cudaErrorInsufficientDriver;
    }
    bool complete = LOAD_SYMBOL(driver, "cuModuleLoadData", load) &&
                    LOAD_SYMBOL(driver, "cuModuleGetFunction", find) &&
                    LOAD_SYMBOL(driver, "cuCtxGetCurrent", module->current_context) &&
                    LOAD_SYMBOL(driver, "cuLaunchKernel", module->launch) &&
                    LOAD_SYMBOL(driver, "cuModuleUnload", module->unload);
    dlclose(driver);
    int result = complete ? load(&module->code, code->data) : cudaErrorInsufficientDriver;
    return result ? result : find(&module->entry, module->code, ENTRY_NAME);
}

int module_load(Module **module, const char *source, const char *folder, int device) {
    int major = 0;
    int minor = 0;
    int result =
        (int)cudaSetDevice(device); // This gives the thread the context that the driver needs.
    result = result
                 ? result
                 : (int)cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
    result = result
                 ? result
                 : (int)cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
    Text code = {0};
    if (!result && !nvrtc_compile(source, folder, 10 * major + minor, &code, &(Error){0})) {
        result = cudaErrorInvalidSource;
    }
    *module = result ? NULL : calloc(1, sizeof **module);
    if (*module) {
        (*module)->device = device;
        result = load_code(*module, &code);
    } else if (!result) {
        result = cudaErrorMemoryAllocation;
    }
    text_free(&code);
    if (result) {
        module_unload(*module);
        *module = NULL;
    }
    return result;
}

int module_launch(const Module *module, const EntryArguments *arguments, unsigned grid,
                  unsigned block, cudaStream_t stream) {
    void *context = NULL;
    void *list[] = {(void *)arguments};
    int result = module->current_context(&context);
    if (!result && !context) { // A thread that has not yet used the runtime.
        result = (int)cudaSetDevice(module->device);
    }
    return result ? result
                  : module->launch(module->entry, grid, 1, 1, block, 1, 1, 0, stream, list, NULL);
}

void module_unload(Module *module) {
    if (module && module->code) {
        (void)module->unload(
            module->code); // It fails only with a lost context, which has been reported.
    }
    free(module);
}
