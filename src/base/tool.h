// Runs another program to its end, and collects what it prints.
#pragma once

#include "base/text.h"

typedef struct {
    const char *const *arguments;   // They end in NULL. The first is looked for on the PATH.
    const char *const *environment; // NULL for our own.
    const Text *input;              // May be NULL.
    bool keeps_errors;              // Else its standard error is dropped.
    size_t limit;                   // On the bytes that are collected, as for read_all.
    bool has_own_group;             // So that it gets no signal from the terminal.
    // If not NULL, it is asked every few milliseconds. After a true, the program is sent SIGTERM
    // until it ends, and the result is ECANCELED.
    bool (*should_stop)(void);
} Tool;

// Adds what it printed to `output`, and returns an errno. `*status` is as waitpid gives it, but 0
// in a program that ignores SIGCHLD.
int tool_run(const Tool *tool, Text *output, int *status);

// Our environment, in which these NAME=VALUE, up to a NULL, take the place of their namesakes. Free
// the list, but not its strings. NULL if there is no memory.
const char **environment_with(const char *const *settings);
