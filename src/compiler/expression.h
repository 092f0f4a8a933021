// Integer expressions with + - * / % and parentheses, of numbers and names.
#pragma once

#include "base/error.h"

// False if the name has no value, after saying why.
typedef bool (*LookUp)(const void *context, const char *name, int64_t *value, Error *error);

// An overflow or a division by zero is an error, as is anything left over.
bool expression_evaluate(const char *text, LookUp look_up, const void *context, int64_t *value,
                         Error *error);
// The same for its form and its names alone.
bool expression_check(const char *text, LookUp look_up, const void *context, Error *error);
bool expression_mentions(const char *text, const char *name);
