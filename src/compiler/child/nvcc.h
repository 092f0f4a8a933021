// Compiles the device code of a whole CUDA program with nvcc.
#pragma once

#include "compiler/child/unit.h"

// A mistake in the source is ERROR_USAGE, and an nvcc that is missing or does not work is
// ERROR_UNAVAILABLE. Free the products whatever is returned.
bool nvcc_run(const Unit *unit, Products *out, Error *error);
