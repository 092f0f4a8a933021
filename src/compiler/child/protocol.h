// What the library and memstrat-compile tell each other, on the latter's standard input and output.
#pragma once

#include "compiler/toolchain.h"

#include <sys/types.h>

// Strings follow, each ending in a zero: the path of NVRTC, the file's path and text, what is
// appended to it, its folders and its macros.
typedef struct {
    char version[16];
    pid_t caller;
    int architecture;
    Compiler compiler;
    bool only_preprocess;
    size_t folder_count;
    size_t macro_count;
} CompileRequest;

enum { STRINGS_BEFORE_FOLDERS = 4 };

// Two products follow: the preprocessed text and nothing, or the PTX and the image.
typedef struct {
    Error error;
    Compiler compiler;
    uint64_t hash;
    size_t lengths[2];
} CompileReply;

// Of a request, and of anything that a compiler writes.
#define MAX_PRODUCT_BYTES (256 * MIB)
