#pragma once

#include <stddef.h>

// memcpy for a destination that will not be read soon. Where the CPU has streaming stores, they
// spare it from first reading each line that it is about to overwrite.
void copy_non_temporal(void *destination, const void *source, size_t bytes);
