// Runs work in a process group of its own, within limits, and leaves nothing of it behind.
#pragma once

#include "base/error.h"

#include <sys/types.h>

typedef struct {
    double seconds; // Of CPU time. The clock may run five times as long.
    double bytes;   // Resident in all the processes, and in the files of their folder.
} Limits;

typedef enum { FINISHED, CRASHED, STOPPED, OUT_OF_TIME, OUT_OF_MEMORY } WorkOutcome;

// It is given an empty folder, and returns false if it could not deliver its result.
typedef bool Work(const void *context, const char *folder);

// SIGTERM stops the work, and so does the end of `caller`, our parent. False if it did not start.
bool supervise(Work *work, const void *context, Limits limits, pid_t caller, WorkOutcome *outcome,
               Error *error);
