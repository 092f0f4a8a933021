// Compiles CUDA source with NVRTC, which is loaded at run time.
#pragma once

#include "compiler/unit.h"

// A mistake in the source is ERROR_USAGE. Free the products whatever is returned.
bool nvrtc_run(const Unit *unit, Products *out, Error *error);

// False if there is a driver, and it is too old for what NVRTC makes.
bool nvrtc_suits_the_driver(Error *error);
