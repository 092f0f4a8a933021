// One number of a kernel's type, as its exact bytes. A long double carries it, as that holds every
// integer of 64 bits and every double.
#pragma once

#include "compiler/types.h"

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
