// Functions from libraries that are loaded at run time.
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

// ISO C has no cast from dlsym's object pointer to a function pointer, so the bytes are copied.
static inline bool load_symbol(void *library, const char *name, void *function_pointer) {
    void *symbol = dlsym(library, name);
    memcpy(function_pointer, &symbol, sizeof symbol);
    return symbol != NULL;
}

#define LOAD_SYMBOL(library, name, function) load_symbol(library, name, (void *)&(function))
