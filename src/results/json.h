// Reads records from JSON. docs/record-format.md describes the form.
#pragma once

#include "base/error.h"
#include "results/record.h"

// Appends the records in a file's bytes: one, a list of them, or several one after another; in
// UTF-8 or UTF-16, with or without a byte order mark. An error names the place, and appends none.
bool records_from_json(const char *bytes, size_t length, Records *records, Error *error);
