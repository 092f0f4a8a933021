// Memory that has been allocated but never touched, such as a new array.
#pragma once

#include "base/common.h"

// How many huge pages it spans, if it seems to be untouched and is large enough to matter; else 0.
size_t pages_to_make(const void *memory, size_t bytes);
// Has the system provide one of so many shares of those pages. It changes no contents, so it may
// run beside writes.
void pages_make(void *memory, size_t bytes, size_t share, size_t shares);
