// Reads whole files.
#pragma once

#include "base/error.h"
#include "base/text.h"

// Stops a little past `limit`, so that an endless input is refused quickly. A false leaves errno.
bool read_all(int file, size_t limit, Text *bytes);
// A small file, as UTF-8 without a byte order mark. The error does not name the path.
bool read_text_file(const char *path, Text *utf8, Error *error);
