// Lets each record count once, however many paths, links and copies lead to it.
#pragma once

#include "base/error.h"
#include "results/record.h"

#include <jansson.h>
#include <sys/stat.h>

// It starts zeroed.
typedef struct {
    json_t *keys; // An object, as a set.
    size_t repeats;
} Seen;

// Frees the records that have been seen before, and keeps the order of the rest.
bool seen_drop_repeats(Seen *seen, Records *records, Error *error);
// Notes a file that gave no records. A zeroed `identity` leaves only its path to know it by.
bool seen_note_file(Seen *seen, const char *path, const struct stat *identity, bool *is_new,
                    Error *error);
// Tells the user of any repeats.
void seen_close(Seen *seen, const char *program);
