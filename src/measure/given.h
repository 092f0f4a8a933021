// Inputs that come from the caller's own arrays.
#pragma once

#include "base/shape.h"

// Each set of inputs starts at another element and wraps around, so that the sets differ.
typedef struct {
    const char *arrays[MEMSTRAT_MAX_ARRAYS]; // One for each input, none of which is a constant.
    size_t elements;
    uint64_t seed; // The request's.
} GivenInputs;

// Does the work of the pipeline's `fill`.
void given_fill(const GivenInputs *given, const memstrat_pipeline *pipeline,
                const memstrat_range *range);
// Where an element of a set of inputs lies in the caller's arrays.
size_t given_place(const GivenInputs *given, size_t input_set, size_t element);
