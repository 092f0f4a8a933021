// Inputs for a kernel of which only the types are known.
#pragma once

#include "compiler/entry.h"

// Values that depend only on their position and the seed. Floats are above 0 and up to 1, so that
// roots, logarithms and quotients stay finite. Integers are from 1 to 100.
void fill_values(const ParameterType *type, void *data, size_t first, size_t count, uint64_t seed);
