// A compiled kernel on one GPU. Defined beside the runtime that the program is linked with.
#pragma once

#include "compiler/toolchain.h"
#include "platform/cuda_check.h"

enum { MAX_PARAMETERS = 32, MAX_VARIABLES = 8 };

// Something in the compiled code, as the source names it and as the machine code does.
typedef struct {
    const char *name;
    const char *lowered;
} Symbol;

typedef struct {
    const SourceFile *file;
    const char *appended;
    const Text *image;
    Symbol kernel;                   // A __global__ function.
    Symbol variables[MAX_VARIABLES]; // __constant__ or __device__ ones that the host sets.
    size_t variable_count;
} ModuleImage;

typedef struct {
    unsigned grid[3];
    unsigned block[3];
    unsigned shared_bytes;
    size_t count;
    void *values[1 + MAX_PARAMETERS]; // Each points to a parameter's bytes.
    size_t sizes[1 + MAX_PARAMETERS];
} Launch;

typedef struct KernelModule KernelModule;

// These are for the current device, and return a cudaError_t.
int module_load(KernelModule **module, const ModuleImage *program, int device);
int module_launch(const KernelModule *module, const Launch *launch, cudaStream_t stream);
// Queues a copy into one of the program's variables, from memory that the GPU can reach.
int module_write(const KernelModule *module, size_t variable, const void *from, size_t bytes,
                 cudaStream_t stream);

// The most threads in a block, by the kernel's registers and its __launch_bounds__.
unsigned module_max_block(const KernelModule *module);
void module_unload(KernelModule *module);
