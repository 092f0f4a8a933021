// Records, comparisons and fleets as JSON. docs/record-format.md describes the forms.
#pragma once

#include "base/text.h"
#include "results/comparison.h"

// With derived figures and any advice, for scripts; the reader ignores those. Several make a list.
// `path` is where the record is kept, for the advice to name; it may be NULL.
void records_to_json(const Record *records, size_t count, const char *path, Text *out);
void devices_to_json(const Device *devices, size_t count, bool simulated, Text *out);
void comparison_to_json(const Comparison *comparison, const char *const paths[2], Text *out);

// For a file that grows: the record marked as partial, up to and with the bracket that opens its
// cases; one case; and what closes the record.
void record_head_to_json(const Record *record, Text *out);
void case_to_json(const Case *one, Text *out);
#define RECORD_TAIL "]}\n"

// Only what was measured, without the figures and the advice that follow from it.
void bare_record_to_json(const Record *record, Text *out);
