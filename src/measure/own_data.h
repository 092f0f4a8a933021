// Measures a pipeline on the caller's own arrays, and against the caller's right answers.
//
// The first set of inputs is exactly what was given. The second is the same data turned by some
// elements if that is safe, and otherwise equals the first. What was not given is generated.
#pragma once

#include "base/arena.h"
#include "base/arrays.h"
#include "base/format.h"
#include "measure/values.h"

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

    // The rest is filled in by own_data_settle.
    Shape shape;
    size_t elements; // 0 if it does not follow from the arrays that were given.
    uint64_t seed;
    Label source_hash;
    uint64_t expected_hash;
} OwnData;

// Checks the lengths, and adds the count to `counts` if that is empty. `prefix` is the request's.
bool own_data_settle(OwnData *own, List *counts, const List *passes, uint64_t seed,
                     const char *prefix, Error *error);
// For Job.fill.
void own_data_fill(const void *own_data, const memstrat_range *range);
// Such as "x (x.npy)", for one of `inputs` or `expected`.
Label own_data_name(const OwnData *own, const OwnArray *arrays, size_t index);
// Such as "x (x.npy) and y", for `inputs` or `expected`. NULL if none was given.
const char *own_data_describe(const OwnData *own, const OwnArray *arrays, Arena *memory);
