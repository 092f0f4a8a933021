// Tells the files that memstrat writes from each other, and from anyone else's.
#pragma once

#include "results/record.h"

typedef enum {
    FOREIGN_FILE,
    MEASUREMENT_FILE,
    PROFILE_FILE,
    BOOST_FILE,
    COMPARISON_FILE,
    FLEET_FILE,
    DEVICES_FILE,
    TRACE_FILE,
    RESULTS_CSV_FILE,
    FLEET_CSV_FILE,
    MARKDOWN_FILE,
    HTML_FILE,
    JUNIT_FILE,
    CHART_FILE,
    FILE_KIND_COUNT
} FileKind;

// Markdown has no structure to be known by, so a saved report begins with this comment.
#define MARKDOWN_MARK "[//]: # (memstrat report)\n\n"

// So much of the start of a file decides its kind.
#define FILE_HEAD_BYTES (32 * KIB)

FileKind file_kind(const char *bytes, size_t length);
FileKind record_kind(const Record *record);
// Such as "a profile".
const char *file_kind_name(FileKind kind);
