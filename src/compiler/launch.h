// The callbacks of a kernel's pipeline that load and launch it. Their `user` is the Kernel.
#pragma once

#include "compiler/kernel.h"

// Such as 90, or 0 if that GPU cannot be used.
int launch_architecture(size_t device);

// What the machine code calls the kernel and its variables.
typedef struct {
    Text kernel;
    Text variables[MAX_VARIABLES];
} Symbols;

// Free them whatever is returned.
bool launch_find_symbols(const Kernel *kernel, const char *ptx, Symbols *symbols);
void symbols_free(Symbols *symbols);

int launch_open_device(int device, void *user);
void launch_close_device(int device, void *user);
int launch_range(const memstrat_range *range, struct CUstream_st *stream);
