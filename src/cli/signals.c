#include "cli/signals.h"

#include "base/clock.h"

#include <stdatomic.h>
#include <stddef.h>

// Each list ends with 0. Terminals that close, batch systems and time limits send the later ones.
static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU, SIGALRM, 0};
static const int write_signals[] = {SIGPIPE, SIGXFSZ, 0};
enum { ALWAYS_CAUGHT = 2 };

// Global because a signal handler has no other way to be heard.
static volatile sig_atomic_t stop_signal;
static _Atomic int64_t stopped_at;

// Tools such as timeout(1) send their signal twice in quick succession, which is not insistence.
static void on_stop(int number) {
    int64_t first = 0;
    if (atomic_compare_exchange_strong(&stopped_at, &first, clock_now())) {
        stop_signal = number;
    } else if (seconds_since(first) >= 1) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

// The later signals are left alone if nohup, or the program that we are part of, has a use for
// them.
static void handle(const int *numbers, void (*handler)(int), SavedSignals *saved) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    for (size_t i = 0; numbers[i]; i++) {
        sigaction(numbers[i], NULL, &saved->before[i]);
        if (i < ALWAYS_CAUGHT || saved->before[i].sa_handler == SIG_DFL) {
            sigaction(numbers[i], &action, NULL);
        }
    }
}

static void restore(const int *numbers, const SavedSignals *saved) {
    for (size_t i = 0; numbers[i]; i++) {
        sigaction(numbers[i], &saved->before[i], NULL);
    }
}

const volatile sig_atomic_t *catch_stop_signals(SavedSignals *saved) {
    stop_signal = 0;
    stopped_at = 0;
    handle(stop_signals, on_stop, saved);
    return &stop_signal;
}

void release_stop_signals(const SavedSignals *saved) {
    restore(stop_signals, saved);
}

bool stop_signal_came(void) {
    return stop_signal != 0;
}

void pass_on_stop_signal(void) {
    struct sigaction action;
    if (stop_signal && sigaction(stop_signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL) {
        raise(stop_signal);
    }
}

void ignore_write_signals(SavedSignals *saved) {
    handle(write_signals, SIG_IGN, saved);
}

void release_write_signals(const SavedSignals *saved) {
    restore(write_signals, saved);
}
