// Runs command lines as a user would, in a scratch folder, with the build folder on PATH and the
// source folder in $SOURCE.
#pragma once

#include "base/common.h"
#include "support/text_checks.h"

#include <jansson.h>

// For TestSuite's .init and .fini.
void enter_scratch_folder(void);
void leave_scratch_folder(void);

// What it returns lasts until the test ends.
typedef struct {
    const char *out;
    const char *err;
} Printed;

// Asserts the exit status. The first command that fails ends the script, as with `set -e`.
PRINTF_LIKE(2) Printed shell(int status, const char *format, ...);
const char *file_text(const char *path);

// Follows a path such as "cases.0.results.1.status" into a JSON file.
json_t *json_at(const char *file, const char *path);
const char *text_at(const char *file, const char *path);

size_t longest_line(const char *text);
size_t occurrences(const char *text, const char *part);

// Makes a measurement on the simulator take moments.
#define QUICK " --repeats 2 --rounds 1 --warmup 0 "
