// Preprocesses and compiles a kernel file: with NVRTC, or with nvcc where NVRTC cannot. Both run
// under the program in child/, and need no GPU. A mistake in the source is ERROR_USAGE, with its
// file and line.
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

typedef enum { BY_NVRTC, BY_NVCC } Compiler;

typedef struct {
    Compiler compiler;
    // What the compiler sees of the user's own files, without CUDA's and the system's headers. A
    // line `#line N "FILE"` says where the next one came from.
    Text text;
    uint64_t hash; // Of those files, and of the macros.
} Preprocessed;

// `architecture` is such as 90, or 0 if there is no GPU. Free the texts whatever is returned.
bool source_preprocess(const SourceFile *file, int architecture, Preprocessed *out, Error *error);
// `appended` follows the file's text.
bool source_compile(const SourceFile *file, Compiler compiler, const char *appended,
                    int architecture, Compiled *out, Error *error);

// False if there is a driver, and it is too old for what NVRTC makes.
bool nvrtc_suits_the_driver(Error *error);
