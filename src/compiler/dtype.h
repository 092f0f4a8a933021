// NumPy's data types, read from the text that a .npy file has under 'descr'. The types of a
// kernel's parameters and of the caller's arrays are both given in that form.
#pragma once

#include "base/arena.h"
#include "base/common.h"
#include "base/text.h"

// literal.c: reads the few kinds of Python literal in which NumPy describes an array.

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

// dtype.c: the types themselves.

enum {
    DTYPE_RECORD = '{',
    DTYPE_ARRAY = '[', // One axis.
    DTYPE_BYTES = 'V',
    DTYPE_EXTENSION = 'v' // One that NumPy lacks, written '<V2'. That of two bytes is bfloat16.
};

typedef struct Dtype {
    char kind; // One of those, or NumPy's letter, such as 'f'.
    bool is_big_endian;
    bool has_objects;
    size_t size;
    size_t length;             // Of an array.
    const struct Dtype *inner; // An array's item, or a record's first field. Padding is no field.

    // As a field:
    Literal name;
    size_t offset;
    const struct Dtype *next;
} Dtype;

// These give NULL for what cannot be understood, is too large, or has no memory.
Dtype *dtype_take(Literal *text, Arena *memory);
Dtype *dtype_array_of(Dtype *item, const Axes *axes, Arena *memory);

// What it is an array of, or else itself.
const Dtype *dtype_item(const Dtype *type);
// As np.dtype takes it, such as float32 or [('x', 'float32')].
void dtype_say(const Dtype *type, Text *out);
void axes_say(const Axes *axes, Text *out);
