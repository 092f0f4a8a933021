// Times strategies on scratch arrays, so that planning never writes to the caller's data.
#pragma once

#include "engine/choice.h"
#include "engine/filling.h"

// It points into itself, so it cannot be copied.
struct Trials {
    Job job; // The real one, or a leading part of a very large one.
    OwnedArrays scratch;
    Execution execution;
    Filling filling;
    double allocation_s;
    bool warm;
};

// `sample` may be NULL. ERROR_UNAVAILABLE if there is no room. After a failure too, close it.
bool trials_open(Trials *trials, const Job *job, Allocate allocate, const Arrays *sample,
                 Error *error);
void trials_close(Trials *trials, Error *error);

// For the log. It marks a time from the simulator as simulated.
Label trials_seconds_label(double seconds);

// The time of one run.
bool trials_time(Trials *trials, const Choice *choice, double *seconds, Error *error);
// The same for a choice that may be very slow: it gets ever more elements until its pace is plain.
bool trials_estimate(Trials *trials, const Choice *choice, double *seconds, Error *error);

// The first choice wins unless another is clearly faster. One that is unavailable drops out, and
// `*seconds` is infinite if all do.
bool trials_pick(Trials *trials, const Shortlist *list, double budget_s, Choice *winner,
                 double *seconds, Error *error);
// The strategy's best tuning for the trials' job, and its time.
bool trials_tune(Trials *trials, const Strategy *strategy, double budget_s, Tuning *tuning,
                 double *seconds, Error *error);
// A tuning that was found in the trials, for the real job.
Tuning trials_carry_over(const Trials *trials, const Job *job, const Choice *choice);
