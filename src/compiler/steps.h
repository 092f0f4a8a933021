// The steps that kernel_open takes once the code is compiled, and the callbacks of its pipeline.
#pragma once

#include "compiler/kernel.h"

// parameters.c: joins a kernel's declarations with its compiled types, and describes the pipeline.

// Anything doubtful is refused, with its place and the declaration that would fix it.
bool parameters_describe(Kernel *kernel, Error *error);
// Works out the sizes of the elements again, for the widths that are scalars.
bool parameters_size_elements(Kernel *kernel, Error *error);

// missing.c: what a kernel would be run wrongly without, as its parameters and its compiled code
// show it.

// One error names every declaration that is missing.
bool missing_check(const Kernel *kernel, Error *error);

// shortcuts.c: which shortcuts a plan may take with a kernel: cutting its arrays, and not uploading
// an output.

// Makes `for_plans` of `pipeline`, and notes the declarations that would make the two alike.
void shortcuts_choose(Kernel *kernel);

// geometry.c: the values of a kernel's expressions for one count and one set of arguments.

typedef struct {
    const Kernel *kernel;
    size_t count;
    const unsigned char *arguments;
    size_t depth; // Of scalars that are expressions themselves.
    bool only_checks;
} Evaluation;

bool geometry_evaluate(Evaluation evaluation, const char *expression, int64_t *value, Error *error);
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
bool geometry_of_launch(Evaluation evaluation, size_t usual_block, Launch *launch, Error *error);
// The pipeline's `length`: 0 also where the kernel cannot be launched.
size_t geometry_length(size_t count, size_t array, void *kernel);

// launch.c: the callbacks of a kernel's pipeline that load and launch it. Their `user` is the
// Kernel.

// Such as 90, or 0 if that GPU cannot be used.
int launch_architecture(size_t device);

// What the machine code calls the kernel and its variables.
typedef struct {
    Text kernel;
    Text variables[MAX_VARIABLES];
} Symbols;

// Free them whatever is returned.
bool launch_find_symbols(const Kernel *kernel, const char *ptx, Symbols *symbols);
void symbols_free(Symbols *symbols);

int launch_open_device(int device, void *user);
void launch_close_device(int device, void *user);
int launch_range(const memstrat_range *range, struct CUstream_st *stream);

// values.c: inputs for a kernel of which only the types are known.

// The pipeline's `fill`. Without a declared range, floats are above 0 and up to 1, so that roots,
// logarithms and quotients stay finite, and integers are from 1 to 100.
void values_fill(const memstrat_range *range);
bool values_check_range(const Kernel *kernel, const Parameter *parameter, Error *error);
