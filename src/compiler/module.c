// Through the driver's own interface, as the runtime loads such code only from CUDA 12.8 on. The
// driver's codes have the numbers of the runtime's.
#include "compiler/module.h"

#include "base/loader.h"

#include <cuda.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    __typeof__(cuModuleLoadData) *load;
    __typeof__(cuModuleGetFunction) *find_kernel;
    __typeof__(cuModuleGetGlobal) *find_variable;
    __typeof__(cuFuncGetAttribute) *ask;
    __typeof__(cuFuncSetAttribute) *tell;
    __typeof__(cuCtxGetCurrent) *current_context;
    __typeof__(cuLaunchKernel) *launch;
    __typeof__(cuModuleUnload) *unload;
} Driver;

struct KernelModule {
    Driver driver;
    int device;
    CUmodule code;
    CUfunction kernel;
    CUdeviceptr variables[MAX_VARIABLES];
    int max_block;
};

static bool open_driver(Driver *driver) {
    const Import imports[] = {
        {"cuModuleLoadData", (void *)&driver->load},
        {"cuModuleGetFunction", (void *)&driver->find_kernel},
        {"cuModuleGetGlobal_v2", (void *)&driver->find_variable},
        {"cuFuncGetAttribute", (void *)&driver->ask},
        {"cuFuncSetAttribute", (void *)&driver->tell},
        {"cuCtxGetCurrent", (void *)&driver->current_context},
        {"cuLaunchKernel", (void *)&driver->launch},
        {"cuModuleUnload", (void *)&driver->unload},
    };
    void *library = library_open("libcuda.so.1");
    return library && library_import(library, imports, COUNT_OF(imports));
}

// A kernel gets more than 48 KiB of shared memory only if it has been allowed to.
static int allow_all_shared_memory(const KernelModule *module) {
    int most = 0;
    int fixed = 0;
    int result =
        (int)cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, module->device);
    result = result ? result
                    : (int)module->driver.ask(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                                              module->kernel);
    return result ? result
                  : (int)module->driver.tell(module->kernel,
                                             CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                             most - fixed);
}

static int load(KernelModule *module, const ModuleImage *program) {
    const Driver *driver = &module->driver;
    // This gives the thread the context that the driver needs.
    int result = (int)cudaSetDevice(module->device);
    result = result || open_driver(&module->driver) ? result : cudaErrorInsufficientDriver;
    result = result ? result : (int)driver->load(&module->code, program->image->data);
    result = result
                 ? result
                 : (int)driver->find_kernel(&module->kernel, module->code, program->kernel.lowered);
    result = result ? result
                    : (int)driver->ask(&module->max_block, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                       module->kernel);
    for (size_t i = 0; result == 0 && i < program->variable_count; i++) {
        result = (int)driver->find_variable(&module->variables[i], NULL, module->code,
                                            program->variables[i].lowered);
    }
    return result ? result : allow_all_shared_memory(module);
}

int module_load(KernelModule **module, const ModuleImage *program, int device) {
    *module = calloc(1, sizeof **module);
    if (!*module) {
        return cudaErrorMemoryAllocation;
    }
    (*module)->device = device;
    int result = load(*module, program);
    if (result) {
        module_unload(*module);
        *module = NULL;
    }
    return result;
}

int module_launch(const KernelModule *module, const Launch *launch, cudaStream_t stream) {
    CUcontext context = NULL;
    int result = (int)module->driver.current_context(&context);
    if (!result && !context) { // A thread that has not yet used the runtime.
        result = (int)cudaSetDevice(module->device);
    }
    return result ? result
                  : (int)module->driver.launch(module->kernel, launch->grid[0], launch->grid[1],
                                               launch->grid[2], launch->block[0], launch->block[1],
                                               launch->block[2], launch->shared_bytes, stream,
                                               (void **)launch->values, NULL);
}

int module_write(const KernelModule *module, size_t variable, const void *from, size_t bytes,
                 cudaStream_t stream) {
    void *address = NULL;
    memcpy(&address, &module->variables[variable], sizeof address);
    return (int)cudaMemcpyAsync(address, from, bytes, cudaMemcpyDefault, stream);
}

unsigned module_max_block(const KernelModule *module) {
    return (unsigned)module->max_block;
}

void module_unload(KernelModule *module) {
    if (module && module->code) { // It fails only with a lost context, which has been reported.
        (void)module->driver.unload(module->code);
    }
    free(module);
}
