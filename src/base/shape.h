// A pipeline's arrays, first the inputs and then the outputs: the size and role of each.
#pragma once

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "base/workload.h"
#include "memstrat/runtime.h"

enum { MAX_ARRAYS = 2 * MEMSTRAT_MAX_ARRAYS };

// Bits, so that a set of roles is their sum.
typedef enum {
    ROLE_IN = 1,
    ROLE_CONSTANT = 2,
    ROLE_OUT = 4,
    ROLE_IN_PLACE = 8,
    ROLE_REDUCTION = 16,

    UPLOADED = ROLE_IN | ROLE_IN_PLACE, // With each range.
    DOWNLOADED = ROLE_OUT | ROLE_IN_PLACE,
    CUT = UPLOADED | DOWNLOADED, // Has a length that follows from the job's count.
    WRITTEN = DOWNLOADED | ROLE_REDUCTION,
    EVERY_ROLE = CUT | ROLE_CONSTANT | ROLE_REDUCTION,
} Role;

// Finite values match if |got - expected| <= absolute + relative * |expected|.
typedef struct {
    double absolute;
    double relative;
} Tolerance;

typedef struct {
    Role role;
    size_t size;   // Of an element.
    size_t halo;   // Elements on each side of a range.
    size_t length; // Of a constant or a reduction.
    bool frozen;   // A constant whose caller says when it changes.
    memstrat_type type;
    Tolerance tolerance;
    size_t alignment; // Of an output of structs; else 0.
    bool is_signed;   // Known to be, if it holds integers.
    const char *name; // May be NULL.
    const void *identity;
    // The pipeline's `length` and what to call it with. NULL if there is one element for each
    // index.
    size_t (*own_length)(size_t count, size_t array, void *user);
    size_t index;
    void *user;
} Array;

typedef struct {
    Array arrays[MAX_ARRAYS];
    size_t inputs;
    size_t count;
    Role roles;      // Of all the arrays.
    size_t multiple; // Ranges are cut at multiples of this.
    bool uncut;
    bool own_lengths; // Then only counts that shape_takes has passed have any bytes to speak of.
} Shape;

// The pipeline must have passed pipeline_adopt.
Shape shape_of(const memstrat_pipeline *pipeline);
// The pipeline's plainest workload: no extra work, one pass, all of the data.
Workload workload_of(const memstrat_pipeline *pipeline, size_t elements);

// Brings the bytes of whole arrays up to date with the workload's elements.
void workload_count_bytes(Workload *workload, const Shape *shape);

static inline size_t array_elements(const Array *array, size_t count) {
    if (array->own_length && count > 0) {
        return array->own_length(count, array->index, array->user);
    }
    return array->role & CUT ? count : array->length;
}

static inline size_t array_bytes(const Array *array, size_t count) {
    return array_elements(array, count) * array->size;
}

// The pipeline's name for an array, or such as "output 0".
Label array_label(const Shape *shape, size_t index);
// Of the arrays that have one of the roles.
size_t shape_bytes(const Shape *shape, Role roles, size_t elements);
// Whether the arrays can have this many elements; `what` names the number in the error.
bool shape_takes(const Shape *shape, size_t elements, const char *what, Error *error);
// Whether arrays that were made for `planned` elements also hold `count`, which is no more.
bool shape_fits_plan(const Shape *shape, size_t count, size_t planned, Error *error);
// For own lengths: a count that brings the largest array close to `bytes` without passing them, or
// 0 if none is found.
size_t shape_count_for(const Shape *shape, size_t bytes);
// Appends a word such as "in4,in4,out4", which differs for pipelines that a plan tells apart.
void shape_signature(const Shape *shape, Text *out);
// Of one value of the type.
size_t value_size(memstrat_type type);

static inline bool is_floating(memstrat_type type) {
    return type != MEMSTRAT_BYTES && type != MEMSTRAT_INT32 && type != MEMSTRAT_INT64;
}
