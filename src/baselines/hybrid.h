#pragma once

#include "engine/strategy.h"

extern const Strategy hybrid_strategy;

// How many of `count` elements the tuning gives the GPU.
size_t hybrid_gpu_elements(const Job *job, const Tuning *tuning, size_t count);
