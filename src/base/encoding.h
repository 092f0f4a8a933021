// Undoes what editors and shells do to a saved text file.
#pragma once

#include "base/error.h"
#include "base/text.h"

// Appends the file as UTF-8 without a byte order mark.
bool decode_to_utf8(const char *bytes, size_t length, Text *utf8, Error *error);
