// Follows values through the registers of compiled code, whatever the order of its instructions.
#pragma once

#include "base/common.h"

// `code` is from ptx_reach.
typedef struct {
    bool is_read;
    bool is_written;
    bool escapes; // Its address is stored or passed on, so that anything may happen to it.
} VariableUse;

VariableUse flow_use_of_variable(const char *code, const char *symbol);

// Sets of a kernel's parameters, with a bit for each.
typedef struct {
    uint64_t arrays;
    uint64_t count;
    uint64_t scalar;
} RowParameters;

// Whether a thread's index times the scalar leads into one of the arrays, though the count is
// neither compared with that product nor divided by the scalar.
bool flow_steps_by_rows(const char *code, const char *kernel, RowParameters parameters);
