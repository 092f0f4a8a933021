// The values of a kernel's expressions for one count and one set of arguments.
#pragma once

#include "compiler/kernel.h"

typedef struct {
    const Kernel *kernel;
    size_t count;
    const unsigned char *arguments;
    size_t depth; // Of scalars that are expressions themselves.
    bool only_checks;
} Situation;

bool geometry_evaluate(Situation situation, const char *expression, int64_t *value, Error *error);
// Before any count is known: the form and names of an expression, which may be NULL, and the parts
// of a launch that are plain numbers.
bool geometry_check(const Kernel *kernel, const char *expression, bool is_scalar, Error *error);
bool geometry_check_launch(const Kernel *kernel, Error *error);
// Whether a parameter gets the count, or an expression of it; and how many do.
bool geometry_uses_count(const Kernel *kernel, const Parameter *parameter);
size_t geometry_users_of_count(const Kernel *kernel);
// The values in one element. A scalar that has no value yet counts as 1.
size_t geometry_width(const Kernel *kernel, Width width);
// The grid, the block and the shared memory. `usual_block` counts where none is declared.
bool geometry_of_launch(Situation situation, size_t usual_block, Launch *launch, Error *error);
// The pipeline's `length`: 0 also where the kernel cannot be launched.
size_t geometry_length(size_t count, size_t array, void *kernel);
