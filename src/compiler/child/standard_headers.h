// What device code uses of C's and C++'s standard headers, which NVRTC lacks.
#pragma once

#include "base/text.h"

enum { STANDARD_HEADERS = 21 };

typedef struct {
    const char *name;
    const char *text;
} StandardHeader;

extern const StandardHeader standard_headers[STANDARD_HEADERS];

// A file may use the standard types and constants without an include, or define them itself. So
// only those that the compiler's log misses are added to `prelude`. False if there are none.
bool standard_names_supply(const char *log, Text *prelude);
