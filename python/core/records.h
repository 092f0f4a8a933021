// What measuring a kernel and measuring a function share.
#pragma once

#include "core.h"

#include "measure/request.h"

// From a list of (name, value), in which a name comes once for each of its values. False after
// raising.
bool read_fields(PyObject *fields, Request *request);
// A wrong or failed strategy is part of the record. Measuring nothing at all is an error.
void measure_to_json(const Request *request, Text *json, Error *error);
// Returns the text or raises the error, and frees the text.
PyObject *text_or_error(Text *text, const Error *error);
