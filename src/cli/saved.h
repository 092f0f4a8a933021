// Opens the saved records that a command names.
#pragma once

#include "cli/invocation.h"

// With `one_each`, a file of several records is refused.
bool open_files(Invocation *call, const char *const *paths, size_t count, bool one_each);
// Opens the record of --from, and gives it the situation that the options ask about.
// What the options leave open comes from a record of one case, and otherwise has its default.
bool ask_the_record(Invocation *call);
// The outputs of a command that runs a program, and saves a record of this kind.
bool check_program_outputs(Invocation *call, FileKind kind);
