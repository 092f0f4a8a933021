// Finds the function to run in preprocessed source, and the names of its parameters. Their types
// are left to the compiler.
#pragma once

#include "base/error.h"
#include "compiler/module.h"
#include "compiler/tokens.h"

enum { MAX_NAME_LENGTH = 100 };

typedef struct {
    Label name; // With its namespace and any template arguments.
    SourcePlace place;
    bool is_global; // A __global__ kernel, not a function of one element.
    size_t count;
    char parameters[MAX_PARAMETERS][MAX_NAME_LENGTH];
} Function;

// With an empty `wanted` it takes `element`, else the only kernel, else the only device function.
bool function_find(const char *source, const char *wanted, Function *function, Error *error);
// Whether the source has a __constant__ or __device__ variable of that name.
bool source_has_variable(const char *source, const char *name);
// Whether it defines one without an initial value.
bool source_leaves_unset(const char *source, const char *name);
