// Takes one strategy through its life, under the fair-timing rule of docs/method.md.
#pragma once

#include "measure/reference.h"
#include "pipeline/strategy.h"

// Points into itself, so it cannot be copied.
typedef struct {
    Job job;
    const Strategy *strategy;
    Instance instance;
    size_t runs;
    double allocation_s;
    double first_touch_s;
    double tuning_s;
} Runner;

// Checks that there is room, then sets up. Call runner_stop whatever is returned.
bool runner_start(Runner *runner, const Job *job, const Strategy *strategy, const char *name,
                  Error *error);
void runner_stop(Runner *runner, Error *error);

// The three steps of a run.
bool runner_prepare(Runner *runner, Error *error);
bool runner_time(Runner *runner, double *seconds, Error *error);
bool runner_verify(Runner *runner, const Reference *reference, Error *error);
// All three.
bool runner_run(Runner *runner, const Reference *reference, double *seconds, Error *error);
// The same with events between the phases, which only a serial strategy marks.
bool runner_run_phases(Runner *runner, const Reference *reference, double *seconds,
                       double phase_s[LANE_COUNT], Error *error);

// Opens a reference, from runs of `explicit` if the pipeline has no host function.
bool reference_build(Reference *reference, const Job *job, Error *error);
