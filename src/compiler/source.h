// Reads what a kernel file declares: its function's parameters, and its `#pragma memstrat` lines.
// docs/kernel-files.md describes them. Types are left to the compiler.
#pragma once

#include "base/error.h"
#include "base/format.h"
#include "memstrat/runtime.h"

enum { MOST_PARAMETERS = 24 };

typedef enum {
    DECLARED_NOTHING,
    DECLARED_IN,
    DECLARED_IN_PLACE,
    DECLARED_HALO,
    DECLARED_CONSTANT,
    DECLARED_SUM,
    DECLARED_SCALAR
} Declared;

typedef struct {
    char name[64];
    Declared declared;
    size_t length; // Of a halo, a constant or a sum.
    double real;   // A scalar, as each kind of type would take it.
    long long whole;
} Parameter;

typedef struct {
    Label function;
    bool is_global; // A __global__ kernel, not a function of one element.
    Parameter parameters[MOST_PARAMETERS];
    size_t count;
    size_t width; // Values of each array in one element.
    size_t steps;
    double tolerance;
    bool has_tolerance;
} Declarations;

// `file` names the source in errors.
bool source_read(const char *text, const char *file, Declarations *declarations, Error *error);
// `settings` is NAME=VALUE with commas between.
bool source_set_scalars(Declarations *declarations, const char *settings, Error *error);

// What follows `#` and the two words on this line, or NULL if it does not start with them.
const char *after_directive(const char *line, const char *first, const char *second);
