// Builds Jansson values without a check after every step: running out of memory sets
// `out->failed`, and each function accepts the NULL that the step before it then gave.
#pragma once

#include "base/text.h"
#include "results/schema.h"

#include <jansson.h>

json_t *json_number_or_null(double value);
json_t *json_text_or_null(const char *text);
// For paths and arguments, which may be any bytes: cut to what the reader takes, and made UTF-8.
json_t *json_record_text(const char *text);

// Both take over `value`.
void json_put(Text *out, json_t *object, const char *key, json_t *value);
void json_push(Text *out, json_t *array, json_t *value);

json_t *json_from_fields(Text *out, const SchemaField *fields, const void *owner);

// Appends `json` and releases it.
void json_finish(Text *out, json_t *json);
