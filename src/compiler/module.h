// A compiled entry on one GPU. Defined beside the runtime that the program is linked with.
#pragma once

#include "compiler/entry.h"
#include "gpu/check.h"

typedef struct Module Module;

// Both for the current device, and both return a cudaError_t.
int module_load(Module **module, const char *source, const char *folder, int device);
int module_launch(const Module *module, const EntryArguments *arguments, unsigned grid,
                  unsigned block, cudaStream_t stream);
void module_unload(Module *module);
