// A parameter's type, as the compiler describes it.
#pragma once

#include "base/common.h"

typedef enum { BY_VALUE, BY_REFERENCE, BY_POINTER } Passing;

// __half is a FLOAT_VALUES of two bytes.
typedef enum {
    OPAQUE_VALUES,
    FLOAT_VALUES,
    SIGNED_VALUES,
    UNSIGNED_VALUES,
    BOOL_VALUES,
    BFLOAT_VALUES,
    POINTER_VALUES
} ValueKind;

typedef struct {
    Passing passing;
    bool is_const;
    ValueKind kind; // Of the values in it, if it is an array or one of CUDA's vectors.
    size_t value_size;
    size_t size;
    size_t alignment;
    bool is_vector;
    size_t item_size; // Of what it is an array of, or else its size.
} ParameterType;

static inline bool is_integer_kind(ValueKind kind) {
    return kind == SIGNED_VALUES || kind == UNSIGNED_VALUES;
}

static inline bool is_real_kind(ValueKind kind) {
    return kind == FLOAT_VALUES || kind == BFLOAT_VALUES;
}

static inline bool is_one_number(const ParameterType *type) {
    return type->kind != OPAQUE_VALUES && type->kind != POINTER_VALUES &&
           type->size == type->value_size;
}

static inline bool is_one_integer(const ParameterType *type) {
    return is_one_number(type) && is_integer_kind(type->kind);
}

// numbers.c: one number of a kernel's type, as its exact bytes. A long double carries it, as that
// holds every integer of 64 bits and every double.

// As C writes it, or inf, nan, true or false.
bool number_parse(const char *text, long double *value);

// Rounds a fraction to the type, and cuts an integer's high bits.
void number_store(const ParameterType *type, long double value, void *bytes);
long double number_load(const ParameterType *type, const void *bytes);
// False where that would change an integer, or make a number zero or infinite.
bool number_store_exactly(const ParameterType *type, long double value, bool is_integer,
                          void *bytes);
// The type's lowest or highest value.
long double number_limit(const ParameterType *type, bool highest);
