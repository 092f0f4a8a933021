// Inputs for a kernel of which only the types are known.
#pragma once

#include "compiler/kernel.h"

// The pipeline's `fill`. Without a declared range, floats are above 0 and up to 1, so that roots,
// logarithms and quotients stay finite, and integers are from 1 to 100.
void values_fill(const memstrat_range *range);
bool values_check_range(const Kernel *kernel, const Parameter *parameter, Error *error);
