// The user's own files that a kernel file includes.
#pragma once

#include "compiler/source_file.h"

// Of one file, and of a source with all the user's files that it includes.
#define LARGEST_FILE (16 * MIB)
#define LARGEST_SOURCE (64 * MIB)
enum { MOST_INCLUDES = 4096 };

// How the names of the files that memstrat makes up begin.
#define MADE_UP "__memstrat"

typedef struct {
    Text name; // As it stands in the directive.
    Text path;
    Text text; // In UTF-8, however it was saved.
    uint64_t identity;
} Include;

typedef struct {
    Include *items;
    size_t count;
    size_t bytes;
    bool failed; // For lack of memory.
} Includes;

// Adds the folder that the file lies in.
void say_folder(const SourceFile *file, Text *out);
// Adds a path as it stands between quotes.
void say_escaped(const char *path, Text *out);
void say_line_marker(size_t line, const char *path, Text *out);

// Adds the file's text to `out`. The compilers read only plain UTF-8, so if an include is saved
// otherwise, `out` includes `copies` instead, which the compiler must be given under their names.
void includes_redirect(const SourceFile *file, Text *out, Includes *copies);
void includes_free(Includes *includes);

// Of the source, its macros and its includes, whatever their encodings and line ends. `included`
// has the paths that the compiler read, each ending in a zero.
bool includes_hash(const SourceFile *file, const Text *included, uint64_t *hash, Error *error);
