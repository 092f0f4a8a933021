// Turns the signals that end a job into a request to stop, and failed writes into errors.
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef struct {
    struct sigaction before[7];
} SavedSignals;

// The flag that it returns becomes the signal's number. A second signal, a second or more after
// the first, ends the process at once.
const volatile sig_atomic_t *catch_stop_signals(SavedSignals *saved);
void release_stop_signals(const SavedSignals *saved);
bool stop_signal_came(void);
// After the release, hands the signal that came to the program's own handler, if it has one.
void pass_on_stop_signal(void);

// SIGPIPE and SIGXFSZ.
void ignore_write_signals(SavedSignals *saved);
void release_write_signals(const SavedSignals *saved);
