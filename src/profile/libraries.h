// Tells the code of CUDA, the system and the array libraries from the person's own.
#pragma once

#include <stdbool.h>

bool is_library_module(const char *path);
bool is_library_header(const char *path);
// For a function without line information, such as one of a static CUDA runtime.
bool is_library_function(const char *name);
bool is_library_script(const char *path);
// "torch", "cupy" or "jax" if the script or module is part of one; else NULL.
const char *array_library_of(const char *path);
