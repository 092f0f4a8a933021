// Reads records, and writes files so that nothing is lost.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "report/file_kinds.h"
#include "results/record.h"

#include <limits.h>
#include <sys/stat.h>

// Appends the file's records. "-" is standard input. `identity` lets outputs keep clear of the
// file.
bool load_records(const char *path, Records *records, struct stat *identity, Error *error);
bool same_file(const struct stat *a, const struct stat *b);

typedef enum { NOT_WANTED, TO_STDOUT, IN_PLACE, BY_REPLACING } Delivery;

typedef struct {
    Delivery delivery;
    FileKind kind;
    const char *path;      // As it was given.
    bool holds_old;        // It would replace a file that is not empty.
    char target[PATH_MAX]; // For BY_REPLACING: absolute, with links followed.
} Destination;

// Finds out, without changing the file, whether it can be written, is none of the inputs, and is
// missing, empty or of the same kind. After a failure, errno is 0 unless the system refused.
bool destination_check(Destination *destination, const char *path, FileKind kind,
                       const struct stat *inputs, size_t input_count, Error *error);
bool destinations_clash(const Destination *a, const Destination *b);
// A regular file is replaced in one step, so a failure or a kill leaves the old one whole.
bool destination_write(const Destination *destination, const Text *text, Error *error);

// What is added to a file's name for an unfinished measurement, which must not replace it.
#define PARTIAL_SUFFIX ".partial"
// Whether such a file lies beside the record, which is then not that of the last measurement.
bool is_outdated(const char *path);

// Makes the folder if it is missing, and finds out whether it takes files.
bool folder_check(const char *path, Error *error);
