// Runs another program as if memstrat were not between it and its caller.
#pragma once

#include "base/error.h"
#include "cli/signals.h"

// From here until release_child_signals, what the keyboard sends is left to the child, which gets
// it too, and what a launcher sends to end a job is passed on.
void catch_child_signals(SavedSignals *saved);
void release_child_signals(const SavedSignals *saved);
// The signal that has asked since then for an end, and is not one that we were to ignore; or 0.
int child_stop_signal(const SavedSignals *saved);

typedef struct {
    const char *const *words;    // The program and its arguments, up to a NULL.
    const char *const *settings; // NAME=VALUE for its environment, up to a NULL.
    // What memstrat inherited, which the child gets back.
    const SavedSignals *write_signals;
    const SavedSignals *child_signals;
    const int *input_and_output; // Two files in place of ours, or NULL.
} Child;

// TMPDIR, or /tmp.
const char *temporary_folder(void);

// Waits for its end. `status` is as a shell gives it, also when it could not be started.
bool child_run(const Child *child, int *status, Error *error);
