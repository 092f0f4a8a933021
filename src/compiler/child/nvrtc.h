// Compiles CUDA source with NVRTC, which is loaded at run time.
#pragma once

#include "compiler/child/unit.h"

// A mistake in the source is ERROR_USAGE. Free the products whatever is returned.
bool nvrtc_run(const Unit *unit, Products *out, Error *error);
