// Tells the code that was installed or generated from the person's own. The watcher asks too.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum { CODE_OWN, CODE_INSTALLED, CODE_STANDARD, CODE_GENERATED } CodeKind;

typedef struct {
    CodeKind kind;
    const char *package; // The end of an installed file's path, from its package's name on.
    size_t name_length;
} Origin;

// Of a script or an extension module. It may read the folders above the file.
Origin origin_of(const char *path);
// "torch", "cupy", "numba" or "jax" if the script or module is part of one; else NULL.
const char *array_library_of(const char *path);

bool is_python_module(const char *path);
// CUDA's, the system's or Python's.
bool is_system_module(const char *path);
bool is_library_module(const char *path);
bool is_library_header(const char *path);
// For a function without line information, such as one of a static CUDA runtime.
bool is_library_function(const char *name);
