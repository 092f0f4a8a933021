// The code that is compiled after a user's own. It describes the types of the parameters and names
// the symbols to load, both of which are read back from the PTX. For a function of one element it
// also has the kernel that calls it, whose first parameter is the count, and a probe: a kernel that
// is never launched, whose optimised code shows what the function alone does.
#pragma once

#include "base/text.h"
#include "compiler/declarations.h"
#include "compiler/types.h"

#define ENTRY_NAME "memstrat_entry"

// Each value in an element's arguments moves by this from one element to the next: an index up, and
// the count of those after it down.
int entry_step_of(const Declaration *named);

void entry_write(const Declarations *declarations, Text *out);
// Each $ becomes "memstrat_", so that no name or macro of the user's can clash.
PRINTF_LIKE(2) void entry_add_code(Text *out, const char *format, ...);

// False unless the PTX describes exactly as many as were declared.
bool entry_read_types(const char *ptx, size_t count, ParameterType *types);
// The bytes of a scalar that was given in braces.
bool entry_read_value(const char *ptx, size_t index, unsigned char *bytes, size_t size);
// Appends the code that the probe reaches. False if there is none, or if it cannot be trusted.
bool entry_read_probe(const char *ptx, Text *probe);
// Whether the function always stores all of an undeclared output, and never uses what it held.
bool entry_probe_overwrites(const char *probe, size_t index, const ParameterType *type);
// The machine code's names. They are appended, and are empty if they cannot be found.
void entry_read_kernel(const char *ptx, Text *lowered);
void entry_read_variable(const char *ptx, size_t index, Text *lowered);
