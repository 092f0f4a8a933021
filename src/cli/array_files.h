// --input and --expect.
#pragma once

#include "cli/invocation.h"
#include "cli/kernel_data.h"
#include "compiler/array_rules.h"

typedef struct {
    OwnData own;
    Text contents[2 * MAX_ARRAYS];
    GivenArray given[2 * MAX_ARRAYS];
    size_t count;
} ArrayFiles;

// Has the call's request measure the files that its options name, if any. Start from zeros, and
// close them whatever is returned.
bool array_files_open(ArrayFiles *files, const Kernel *kernel, Invocation *call);
void array_files_close(ArrayFiles *files);
