// JUnit XML, as CI servers read it.
#pragma once

#include "base/text.h"

typedef enum { TEST_PASSED, TEST_SKIPPED, TEST_FAILED } TestOutcome;

typedef struct {
    Text cases;
    size_t counts[TEST_FAILED + 1];
} Suite;

// `seconds` may be NaN, and `message` NULL.
void suite_add(Suite *suite, const char *group, const char *name, double seconds,
               TestOutcome outcome, const char *message);
// Writes the document, and frees the suite.
void suite_finish(Suite *suite, const char *name, bool simulated, Text *out);
