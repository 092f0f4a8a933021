// The files that a kernel file includes with quotes, as far as they lie beside it.
#pragma once

#include "base/text.h"

enum { MOST_INCLUDES = 256 };

typedef struct {
    Text name; // As it stands between the quotes.
    Text path;
    Text text; // In UTF-8, however it was saved.
    // NVRTC reads only plain UTF-8 itself, and cannot look beside a file that it did not read.
    bool must_be_handed_over;
} Include;

typedef struct {
    Include items[MOST_INCLUDES];
    size_t count;
    bool failed; // For lack of memory.
} Includes;

// A file that cannot be read is left out, for the compiler to report.
void includes_read(Includes *includes, const char *source, const char *folder);
void includes_free(Includes *includes);

// Of the source and its includes, whatever their encodings and line ends.
uint64_t source_hash(const char *source, const char *folder);
