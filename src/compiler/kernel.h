// Makes a pipeline of a kernel's source text.
#pragma once

#include "compiler/module.h"

enum { MOST_DEVICES = 1024 };

// What each parameter gets.
typedef enum {
    GETS_INPUT,
    GETS_OUTPUT,
    GETS_SCALAR,
    GETS_COUNT,
    GETS_FIRST,
    GETS_BEFORE,
    GETS_AFTER
} Gets;

// A pipeline's arguments are one of these for each parameter, up to the last scalar.
typedef union {
    double real;     // For a float or a double.
    long long whole; // For any other, as its bits if it is unsigned.
} Scalar;

// The pipeline points to it, so it cannot be copied. Plans on one GPU share its compiled code, and
// must be made and destroyed one at a time.
typedef struct {
    memstrat_pipeline pipeline;
    Declarations declarations;
    ParameterType types[MOST_PARAMETERS];
    Gets gets[MOST_PARAMETERS];
    size_t array[MOST_PARAMETERS];   // Its index among the inputs or the outputs.
    Scalar scalars[MOST_PARAMETERS]; // The usual values.
    Label name;
    Label hash;
    Text text;   // As the user wrote it.
    Text source; // With the entry.
    Text folder;
    Module *modules[MOST_DEVICES];
    unsigned module_users[MOST_DEVICES];
} Kernel;

// Compiles it, which needs no GPU. Without `text`, it is read from `path`; with it, `path` is only
// a name. `settings` is NULL or the scalars, as NAME=VALUE with commas between. NULL after a
// failure.
Kernel *kernel_open(const char *path, const char *text, const char *settings, Error *error);
// Accepts NULL.
void kernel_close(Kernel *kernel);
