// What a record keeps of a command line, whose arguments may be secrets.
#pragma once

#include "results/record.h"

// Keeps the names of the program and its script, and a hash of the whole. The words end with NULL.
void record_set_command(Record *record, const char *const *words, const char **command,
                        const char **command_hash);
// The same for a profile that was saved with its whole line and no hash.
void record_strip_command(Record *record);
