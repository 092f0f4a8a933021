// The user's own files that a kernel file includes.
#pragma once

#include "compiler/toolchain.h"

// Of a source with all the user's files that it includes.
#define MAX_SOURCE_BYTES (64 * MIB)
enum { MAX_INCLUDES = 4096 };

// How the names of the files that memstrat makes up begin.
#define MADE_UP "__memstrat"

// Adds the folder that the file lies in.
void say_folder(const SourceFile *file, Text *out);
// Adds a path as it stands between quotes.
void say_escaped(const char *path, Text *out);
void say_line_marker(size_t line, const char *path, Text *out);

// Of the byte order mark that the text starts with, or 0.
size_t mark_length(const char *text);
// Whether the carriage return at `at` ends a line, with no line feed after it.
bool is_line_end(const char *at);

// `included` has the paths that the compiler read, each ending in a zero.
// Refuses those that are saved in a way that this compiler misreads.
bool includes_are_readable(const Text *included, Compiler compiler, Error *error);
// Of the source, its macros and its includes, whatever their encodings and line ends.
bool includes_hash(const SourceFile *file, const Text *included, uint64_t *hash, Error *error);
