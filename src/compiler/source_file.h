// A kernel file, and the code that is made of it.
#pragma once

#include "base/error.h"
#include "base/text.h"

#define MAX_FILE_BYTES (16 * MIB)

typedef struct {
    const char *const *items;
    size_t count;
} Words;

typedef struct {
    const char *path; // Includes are also looked for beside it.
    const char *text; // In UTF-8.
    Words folders;    // As -I takes them,
    Words macros;     // and as -D does.
    // If not NULL, it is asked every few milliseconds while a compiler runs.
    bool (*should_stop)(void);
} SourceFile;

typedef struct {
    Text ptx;
    Text image; // What the driver loads: machine code, or PTX for a GPU newer than the compiler.
} Compiled;
