// What the three implementations are set beside: no copies at all, no GPU at all, and both
// processors together.
#pragma once

#include "engine/strategy.h"

extern const Strategy zero_copy_strategy;
extern const Strategy cpu_strategy;
extern const Strategy hybrid_strategy;

// How many of `count` elements the tuning gives the GPU.
size_t hybrid_gpu_elements(const Job *job, const Tuning *tuning, size_t count);
