// Which shortcuts a plan may take with a kernel: cutting its arrays, and not uploading an output.
#pragma once

#include "compiler/kernel.h"

// Makes `for_plans` of `pipeline`, and notes the declarations that would make the two alike.
void shortcuts_choose(Kernel *kernel);
