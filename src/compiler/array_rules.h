// Which of the caller's arrays a kernel may read as they lie. Python and the command line both ask
// here. docs/python.md gives the rules.
#pragma once

#include "compiler/dtype.h"
#include "compiler/kernel.h"

// Whether the kernel takes the array element by element with others, so that shapes must agree.
typedef enum { UNPAIRED, PAIRED_OUTPUT, PAIRED_INPUT } ShapeRule;

// One of the caller's arrays, and the parameter that it is for.
typedef struct {
    const char *name;
    size_t element_size;
    ShapeRule shape_rule;
    size_t item_size;
    Axes shape;
} GivenArray;

// `array` counts the inputs and then the outputs.
ShapeRule kernel_shape_rule(const Kernel *kernel, size_t array);

// Checks its dtype and its trailing axes against the parameter's dtype, and not its length.
bool array_check_type(const GivenArray *array, Literal dtype, const char *wanted, Error *error);
// Checks the axes that count elements. Arrays of different lengths are left to another check.
bool arrays_check_shapes(const GivenArray *arrays, size_t count, Error *error);
