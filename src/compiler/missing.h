// What a kernel would be run wrongly without, as its parameters and its compiled code show it.
#pragma once

#include "compiler/kernel.h"

// One error names every declaration that is missing.
bool missing_check(const Kernel *kernel, Error *error);
