// What differs when a pipeline stands for a Python function of arrays, whose elements are rows.
#pragma once

#include "engine/job.h"
#include "measure/given.h"
#include "verify/matching.h"

// Batch normalisation refuses a single row, which would hide that its rows depend on each other.
enum { FEWEST_ROWS = 2 };

typedef struct {
    GivenInputs inputs;
    // Libraries round differently for each number of rows. So a floating value may be off by this
    // share of its own magnitude, plus the same share of its output's typical magnitude.
    double tolerances[MEMSTRAT_MAX_ARRAYS];
} ArrayFunction;

// Turns those shares into the tolerances of the shape, given the right outputs.
void fit_tolerances(const ArrayFunction *function, const Arrays *right, Shape *shape);

typedef enum { CHANGES_BY_ITSELF, CHANGES_WHEN_CUT } FunctionFault;

// Fails with ERROR_WRONG, in words for the function's author.
bool blame_function(const ArrayFunction *function, const Job *job, size_t input_set,
                    const Mismatch *bad, FunctionFault fault, Error *error);
