// Reads the few kinds of Python literal in which NumPy describes an array.
#pragma once

#include "base/common.h"

enum { MAX_AXES = 64 }; // As in NumPy.

// What is left to read.
typedef struct {
    const char *at;
    const char *end;
} Literal;

typedef struct {
    size_t count;
    size_t lengths[MAX_AXES];
} Axes;

// All of these skip blanks first.
bool literal_has_next(Literal *literal, const char *word);
bool literal_take(Literal *literal, const char *word);
bool literal_take_comma_before(Literal *literal, const char *closing);
bool literal_take_number(Literal *literal, size_t *number);
// Escapes are skipped, and not decoded.
bool literal_take_string(Literal *literal, Literal *inside);
// A tuple of lengths.
bool literal_take_axes(Literal *literal, Axes *axes);

// False if the product is more than any array's size.
bool multiply_size(size_t *product, size_t factor);
