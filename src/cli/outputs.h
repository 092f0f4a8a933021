// The files that a command was asked for, and standard output.
#pragma once

#include "cli/files.h"
#include "cli/launcher.h"
#include "cli/options.h"
#include "report/page.h"

typedef struct {
    const char *program;
    const Options *options;
    Launcher launcher;
    List devices; // That are measured; "{device}" in a name stands for each.
    struct stat *inputs;
    size_t input_count;
    Destination files[FORM_COUNT];
    Text names[FORM_COUNT]; // Of the files, with their placeholders filled in.
    Text svg_folder;
    FileKind record_kind; // Of the records that are saved; unset for a measurement.
    bool unfinished;      // They are only a part, which goes beside any file that was there before:
    bool had_old[FORM_COUNT][MAX_LIST]; // for each form and device, whether there was one.
    bool advice_only;  // The terminal gets the advice without the tables that it came from.
    bool to_stderr;    // The terminal's report goes there, as standard output is another program's.
    bool stdout_taken; // By one of the files.
    bool failed;       // Some write has failed, and was complained of.
} Outputs;

// Notes a file that must not be overwritten.
bool outputs_protect(Outputs *outputs, const struct stat *input, Error *error);
// Whether the file is one of those that will be written.
bool outputs_include(const Outputs *outputs, const struct stat *file);
// Before any work, so that a typo in a path cannot cost a measurement.
bool outputs_check(Outputs *outputs, Error *error);
// Refuses names that two ranks would share. With `own_gpus`, ranks on a host have different
// devices.
bool outputs_check_ranks(const Outputs *outputs, bool own_gpus, Error *error);
// Points a form's file at that of one device, or for an unfinished measurement beside it.
bool outputs_aim(Outputs *outputs, Form form, size_t device, Error *error);
void outputs_free(Outputs *outputs);

bool outputs_want(const Outputs *outputs, Form form);
// An empty page of the form, whose charts go to --svg.
Page outputs_page(Outputs *outputs, Form form);

// These free the text. One failure does not stop the other outputs.
void outputs_save(Outputs *outputs, Form form, Text *text);
// The report for the terminal; left out when a file goes to standard output.
void outputs_print(Outputs *outputs, Text *text);

// Every form that was asked for, then the terminal's.
void outputs_deliver(Outputs *outputs, const Record *records, size_t count);
// The same for a measurement that has just ended. Only a whole one replaces older files.
void outputs_deliver_measured(Outputs *outputs, const Record *records, size_t count);
