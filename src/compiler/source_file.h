// A kernel file, and the code that is made of it.
#pragma once

#include "base/error.h"
#include "base/text.h"

typedef struct {
    const char *const *items;
    size_t count;
} Words;

typedef struct {
    const char *path; // Includes are also looked for beside it.
    const char *text; // In UTF-8.
    Words folders;    // As -I takes them,
    Words macros;     // and as -D does.
} SourceFile;

typedef struct {
    Text ptx;
    Text image; // What the driver loads: machine code, or PTX for a GPU newer than the compiler.
} Compiled;
