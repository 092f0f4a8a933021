// The files that a command was asked for, and standard output.
#pragma once

#include "cli/files.h"
#include "cli/options.h"

typedef struct {
    const char *program;
    const Options *options;
    struct stat inputs[MAX_INPUTS];
    size_t input_count;
    Destination files[FORM_COUNT];
    bool advice_only;  // The terminal gets the advice without the tables that it came from.
    bool stdout_taken; // By one of the files.
    bool failed;       // Some write has failed, and was complained of.
} Outputs;

// Before any work, so that a typo in a path cannot cost a measurement.
bool outputs_check(Outputs *outputs, Error *error);

// These free the text. One failure does not stop the other outputs.
void outputs_save(Outputs *outputs, Form form, Text *text);
// The report for the terminal; left out when a file goes to standard output.
void outputs_print(Outputs *outputs, Text *text);

// Every form that was asked for, then the terminal's.
void outputs_deliver(Outputs *outputs, const Record *records, size_t count);
