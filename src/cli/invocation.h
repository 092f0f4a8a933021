// What one invocation has in hand, and the commands that have files of their own.
#pragma once

#include "cli/outputs.h"
#include "cli/signals.h"
#include "memstrat/memstrat.h"

typedef struct {
    Options options;
    Outputs outputs;
    Records records;
    SavedSignals write_signals; // As they were before the command ignored them.
    Error error;                // Complained of at the end.
} Invocation;

static inline int status_for(const Error *error) {
    if (error->kind == ERROR_UNAVAILABLE) {
        return MEMSTRAT_EXIT_NO_GPU;
    }
    return error->kind == ERROR_USAGE ? MEMSTRAT_EXIT_USAGE : MEMSTRAT_EXIT_FAILED;
}

int measure_command(Invocation *call);
// Of the two records that are open. The second is for when one or both are profiles.
int compare_measurements(Invocation *call);
int compare_profiles(Invocation *call);
int fleet_command(Invocation *call);
int code_command(Invocation *call);
int profile_command(Invocation *call);
int boost_command(Invocation *call);
