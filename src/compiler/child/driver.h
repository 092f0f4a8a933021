// Takes a file to NVRTC, and to nvcc where NVRTC cannot do it.
#pragma once

#include "compiler/child/unit.h"

// As source_preprocess and source_compile. The unit's text is still to be made.
bool driver_preprocess(Unit unit, Preprocessed *out, Error *error);
bool driver_compile(Unit unit, Compiler compiler, const char *appended, Compiled *out,
                    Error *error);
