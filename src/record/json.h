// Records to and from JSON. docs/record-format.md describes the form.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "record/record.h"

// Reads a file's bytes: UTF-8 or UTF-16, with or without a byte order mark. An error names the
// place. Free the record whatever is returned.
bool record_from_json(const char *bytes, size_t length, Record *record, Error *error);

// Adds derived figures and any advice, for scripts; the reader ignores those.
void record_to_json(const Record *record, Text *out);
void devices_to_json(const Device *devices, size_t count, bool simulated, Text *out);
