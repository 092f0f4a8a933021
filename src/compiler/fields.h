// The axes and fields of each parameter's type. The source only suggests names. The compiler says
// which of them a type has, where they lie and what they hold.
#pragma once

#include "base/text.h"
#include "compiler/kernel.h"

// Adds the code that asks, which must come last, after that of entry_write. `source` is
// preprocessed, and `count` is that of the parameters and variables.
void fields_write(const char *source, size_t count, Text *out);

// Adds the parameter's type as dtype.h reads it. A union, or a struct with bit-fields or private
// fields, is so many bytes.
void fields_say_dtype(const Kernel *kernel, const Parameter *parameter, Text *out);
