// Measures a pipeline on the caller's own arrays, and against the caller's right answers.
//
// A kernel's first set of inputs is exactly what was given. The second is the same data rotated by
// some elements if that is safe, and otherwise equals the first. What was not given is generated.
// A Python function's elements are rows, and each of its sets is rotated.
#pragma once

#include "base/arena.h"
#include "verify/matching.h"

// Batch normalisation refuses a single row, which would hide that its rows depend on each other.
enum { FEWEST_ROWS = 2 };

typedef struct {
    const char *data; // NULL if it was not given. It stays the caller's.
    size_t bytes;
    const char *origin; // The name of its file, or NULL.
} OwnArray;

typedef struct {
    size_t size; // 0 if the values are not integers.
    bool are_signed;
} Integers;

// Its arrays count the inputs and then the outputs. Once settled, it cannot be copied.
typedef struct {
    memstrat_pipeline pipeline;
    const char *names[MAX_ARRAYS];
    Integers integers[MAX_ARRAYS];
    bool holds_floats[MAX_ARRAYS];
    bool has_own_length[MAX_ARRAYS];
    bool is_unordered;           // The elements may come in any order, and in any number.
    OwnArray inputs[MAX_ARRAYS]; // Also what in-place outputs start from.
    OwnArray expected[MAX_ARRAYS];
    uint64_t seed;      // The request's,
    const char *prefix; // and so is this.

    bool is_function; // The pipeline stands for a Python function of arrays.
    // Libraries round differently for each number of rows. So a function's floating value may be
    // off by this share of its own magnitude, plus the same share of its output's typical
    // magnitude.
    double tolerances[MEMSTRAT_MAX_ARRAYS];

    // For a kernel, own_data_settle fills in the rest. A function needs only the first two.
    Shape shape;
    size_t elements; // 0 if it does not follow from the arrays that were given.
    Label source_hash;
    uint64_t expected_hash;
} OwnData;

// Checks the arrays against their roles, and against each of the `counts` that were asked for.
bool own_data_settle(OwnData *own, const size_t *counts, size_t count_count, bool several_passes,
                     Error *error);
// For Job.fill.
void own_data_fill(const void *own_data, const memstrat_range *range);
// Where the first element of a set of inputs lies in the caller's arrays, before wrapping around.
size_t own_data_rotation(const OwnData *own, size_t input_set);
// Such as "x (x.npy)", for one of `inputs` or `expected`.
Label own_data_name(const OwnData *own, const OwnArray *arrays, size_t index);
// Such as "x (x.npy) and y", for `inputs` or `expected`. NULL if none was given.
const char *own_data_describe(const OwnData *own, const OwnArray *arrays, Arena *memory);

// NULL if all of the job's inputs are generated.
static inline const OwnData *own_data_of(const Job *job) {
    return job->fill == own_data_fill ? job->fill_context : NULL;
}

static inline bool is_python_function(const Job *job) {
    return own_data_of(job) && own_data_of(job)->is_function;
}

// For a launch with no neighbours. A function that pads by reflection needs more than its halo.
static inline size_t fewest_elements(const Job *job) {
    return is_python_function(job) ? FEWEST_ROWS + job->shape->arrays[0].halo : 1;
}

// Turns a function's shares into the tolerances of the shape, given the right outputs.
void fit_tolerances(const OwnData *function, const Arrays *right, Shape *shape);

typedef enum { CHANGES_BY_ITSELF, CHANGES_WHEN_CUT } FunctionFault;

// Fails with ERROR_WRONG, in words for the function's author.
bool blame_function(const Job *job, size_t input_set, const Mismatch *bad, FunctionFault fault,
                    Error *error);
