// Reads records, and writes files so that nothing is lost.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "record/record.h"

#include <limits.h>
#include <sys/stat.h>

// "-" is standard input. `identity` lets outputs keep clear of the file. Free the record either
// way.
bool load_record(const char *path, Record *record, struct stat *identity, Error *error);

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
