// The code that is compiled around a user's function: one kernel that calls it, and a description
// of its parameters' types, which is read back from the PTX.
#pragma once

#include "base/text.h"
#include "compiler/source.h"

// For element i, a pointer or a reference gets `pointer + i * stride` bytes, an integer gets
// `whole + i * stride`, and a floating-point value gets `real`.
typedef struct {
    char *pointer;
    double real;
    long long whole;
    long long stride;
} Slot;

typedef struct {
    Slot slots[MOST_PARAMETERS];
    unsigned long long count; // Calls to make; 0 for one in every thread.
} EntryArguments;

typedef enum { BY_VALUE, BY_REFERENCE, BY_POINTER } Passing;
typedef enum { OPAQUE_VALUES, FLOAT_VALUES, SIGNED_VALUES, UNSIGNED_VALUES, BOOL_VALUES } ValueKind;

typedef struct {
    Passing passing;
    bool is_const;
    ValueKind kind; // Of the values in it, if it is an array or one of CUDA's vectors.
    size_t value_size;
    size_t size;
} ParameterType;

#define ENTRY_NAME "memstrat_entry"

// Without `declarations`, only what makes the text compile as it is.
void entry_write(const char *text, const char *file, const Declarations *declarations, Text *out);
// False unless the PTX describes exactly `count` parameters.
bool entry_read_types(const char *ptx, size_t count, ParameterType *types);
