// Reads whole files, and finds our own.
#pragma once

#include "base/error.h"
#include "base/text.h"

// Stops a little past `limit`, so that an endless input is refused quickly. A false leaves errno.
bool read_all(int file, size_t limit, Text *bytes);
bool read_file(const char *path, size_t limit, Text *bytes);
// A small file, as UTF-8 without a byte order mark. The error does not name the path.
bool read_text_file(const char *path, Text *utf8, Error *error);

// Adds the folder of the program or library that holds an address.
void say_folder_of(Text *out, const void *address);
