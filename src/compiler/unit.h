// What one run of either compiler is given, and what it gives back.
#pragma once

#include "compiler/includes.h"

// Of anything that a compiler writes.
#define LARGEST_PRODUCT (256 * MIB)

typedef struct {
    const SourceFile *file;
    const char *text; // The macros, the file and what is appended.
    const Includes *copies;
    int architecture;
    bool only_preprocess;
    bool is_old; // For NVRTC, that the standard headers are empty. For nvcc, that it is C++14.
} Unit;

typedef struct {
    Text log;
    Text listing; // What the preprocessor wrote,
    Text toolkit; // and the folders of CUDA's headers, each ending in a zero.
    Compiled code;
} Products;

void products_free(Products *products);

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
