// Tells `memstrat profile` where a staged copy begins and ends, so that its chunks count as one
// copy of the caller's. In a program that is not being profiled these do nothing.
#pragma once

#include "base/common.h"

// CUDA must have started. If true, only this thread may call CUDA for the copy.
bool mark_copy_begin(void);
// `bytes` is 0 unless the copy succeeded and its host side is those bytes, with no gaps.
void mark_copy_end(const void *host, size_t bytes);
