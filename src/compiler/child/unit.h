// What one run of either compiler is given, and what it gives back.
#pragma once

#include "compiler/child/includes.h"
#include "compiler/child/protocol.h"

typedef struct {
    const SourceFile *file;
    const char *text;   // The macros, the file and what is appended.
    const char *nvrtc;  // Its path.
    const char *folder; // For temporary files.
    int architecture;
    bool only_preprocess;
} Unit;

typedef struct {
    Text log;
    Text listing; // What the preprocessor wrote,
    Text toolkit; // and the folders of CUDA's headers, each ending in a zero.
    Compiled code;
} Products;

void products_free(Products *products);

// Stops a little past `limit`.
bool read_file(const char *path, size_t limit, Text *out);
// These take names within the unit's folder.
bool unit_read(const Unit *unit, const char *name, Text *out);
bool unit_write(const Unit *unit, const char *name, const char *text, Error *error);
bool unit_make_folder(const Unit *unit, const char *name, Error *error);
bool unit_link(const Unit *unit, const char *name, const char *target, Error *error);

// Whether -D defines NDEBUG, which the compilers must know before they read the text.
bool unit_drops_assertions(const Unit *unit);
// The newest of the compiler's architectures whose code the unit's GPU can run.
bool unit_choose_target(const Unit *unit, const char *compiler, const int *known, size_t count,
                        int *target, Error *error);
// Whether the driver is given machine code, not PTX.
bool unit_is_native(const Unit *unit, int target);

bool log_has_mistakes(const Text *log);
// Sets ERROR_USAGE and returns false.
bool log_report_mistakes(const Text *log, Error *error);
