// What one run of either compiler is given, and what it gives back.
#pragma once

#include "compiler/child/includes.h"
#include "compiler/child/protocol.h"

#include <limits.h>

enum { MAX_ARCHITECTURES = 256 };

typedef struct {
    const SourceFile *file;
    const char *text;   // The macros, the file and what is appended.
    const char *nvrtc;  // Its path.
    const char *folder; // For temporary files.
    int architecture;
    bool only_preprocess;
} CompileUnit;

typedef struct {
    Text log;
    Text listing; // What the preprocessor wrote,
    Text toolkit; // and the folders of CUDA's headers, each ending in a zero.
    Compiled code;
} Products;

void products_free(Products *products);

typedef struct {
    char text[PATH_MAX];
} UnitPath;

// These take names within the unit's folder.
UnitPath unit_path(const CompileUnit *unit, const char *name);
bool unit_read(const CompileUnit *unit, const char *name, Text *out);
bool unit_write(const CompileUnit *unit, const char *name, const char *text, Error *error);
bool unit_make_folder(const CompileUnit *unit, const char *name, Error *error);
bool unit_link(const CompileUnit *unit, const char *name, const char *target, Error *error);

// Those that both compilers take, as items of a list.
void unit_add_options(const CompileUnit *unit, int target, Text *options);
// The newest of the compiler's architectures whose code the unit's GPU can run.
bool unit_choose_target(const CompileUnit *unit, const char *compiler, const int *known,
                        size_t count, int *target, Error *error);
// Whether the driver is given machine code, not PTX.
bool unit_is_native(const CompileUnit *unit, int target);

bool log_has_mistakes(const Text *log);
// Sets ERROR_USAGE and returns false.
bool log_report_mistakes(const Text *log, Error *error);

// driver.c: takes a file to NVRTC, and to nvcc where NVRTC cannot do it.

// As source_preprocess and source_compile. The unit's text is still to be made.
bool driver_preprocess(CompileUnit unit, Preprocessed *out, Error *error);
bool driver_compile(CompileUnit unit, Compiler compiler, const char *appended, Compiled *out,
                    Error *error);

// nvrtc.c: compiles CUDA source with NVRTC, which is loaded at run time.

// A mistake in the source is ERROR_USAGE. Free the products whatever is returned.
bool nvrtc_run(const CompileUnit *unit, Products *out, Error *error);

// nvcc.c: compiles the device code of a whole CUDA program with nvcc.

// A mistake in the source is ERROR_USAGE, and an nvcc that is missing or does not work is
// ERROR_UNAVAILABLE. Free the products whatever is returned.
bool nvcc_run(const CompileUnit *unit, Products *out, Error *error);

// listing.c: picks the user's own lines from what either compiler's preprocessor wrote.

// `text` becomes as Preprocessed describes it. `included` gets the paths of the user's includes,
// each ending in a zero.
bool listing_read(const SourceFile *file, const Products *products, Text *text, Text *included,
                  Error *error);
