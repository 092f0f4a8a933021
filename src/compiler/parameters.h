// Joins a kernel's declarations with its compiled types, and describes the pipeline.
#pragma once

#include "compiler/kernel.h"

// Anything doubtful is refused, with its place and the declaration that would fix it.
bool parameters_describe(Kernel *kernel, Error *error);
// Works out the sizes of the elements again, for the widths that are scalars.
bool parameters_size_elements(Kernel *kernel, Error *error);
