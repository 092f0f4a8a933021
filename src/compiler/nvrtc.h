// Compiles CUDA source with NVRTC, which is loaded at run time.
#pragma once

#include "compiler/unit.h"

// A mistake in the source is ERROR_USAGE. Free the products whatever is returned.
bool nvrtc_run(const Unit *unit, Products *out, Error *error);

// With an `architecture` such as 90 it gives that GPU's machine code where NVRTC knows it, and
// otherwise PTX. It needs no GPU. A mistake in the source is ERROR_USAGE, with its file and line.
// `folder` is searched for includes.
bool nvrtc_compile(const char *source, const char *folder, int architecture, Text *code,
                   Error *error);
// False if there is a driver, and it is too old for what NVRTC makes.
bool nvrtc_suits_the_driver(Error *error);
