// Reads records, and writes files so that nothing is lost.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "record/record.h"

#include <limits.h>
#include <sys/stat.h>

// Appends the file's records. "-" is standard input. `identity` lets outputs keep clear of the
// file.
bool load_records(const char *path, Records *records, struct stat *identity, Error *error);
bool same_file(const struct stat *a, const struct stat *b);

typedef enum { NOT_WANTED, TO_STDOUT, IN_PLACE, BY_REPLACING } Delivery;

typedef struct {
    Delivery delivery;
    const char *path;      // As it was given.
    char target[PATH_MAX]; // For BY_REPLACING: absolute, with links followed.
} Destination;

// Finds out, without changing the file, whether it can be written and is none of the inputs.
bool destination_check(Destination *destination, const char *path, const struct stat *inputs,
                       size_t input_count, Error *error);
bool destinations_clash(const Destination *a, const Destination *b);
// A regular file is replaced in one step, so a failure or a kill leaves the old one whole.
bool destination_write(const Destination *destination, const Text *text, Error *error);

// Makes the folder if it is missing, and finds out whether it takes files.
bool folder_check(const char *path, Error *error);
