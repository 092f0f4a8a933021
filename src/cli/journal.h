// Saves each case of a sweep to its --json file as it finishes, so that a kill loses none.
//
// The first save makes the file, beside any older one. Each later one overwrites only the brackets
// at its end, so its cost does not grow, and the file is a whole, partial record between any two. A
// further GPU's record follows the one before it.
#pragma once

#include "cli/outputs.h"

typedef struct {
    Outputs *outputs;
    int file;             // Negative while none is open.
    off_t length;         // Up to where the next part goes.
    const Record *record; // That is being written,
    size_t cases;         // and how many of its cases are.
    bool broken;
} Journal;

Journal journal_begin(Outputs *outputs);
// A failure is warned of once, and the sweep goes on.
void journal_add(Journal *journal, const Record *record);
void journal_end(Journal *journal);

// No records if there is no file. A last case that a crash has torn is dropped.
bool journal_load(const char *path, Records *records, Error *error);
