// Strategies that agree on a result that is all NaN or all one value have shown very little.
#pragma once

#include "measure/reference.h"

// A sentence that says so and gives the fix, in `memory`. NULL if every output varies.
const char *warn_of_blank_result(const Reference *reference, Arena *memory);
