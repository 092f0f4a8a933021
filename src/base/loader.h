// Finds a library that is loaded at run time.
#pragma once

#include <stddef.h>

// Opens the first `file` in the folders, for good. Each folder ends in a slash; "" is the system's
// search, and one that starts with "/.." lies beside our own code. NULL if none has it.
void *load_from_folders(const char *file, const char *const *folders, size_t count);
