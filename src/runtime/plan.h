// Executes a chosen strategy on whatever buffers come. The public API and the benchmark both use
// it. The job's GPU must be current.
#pragma once

#include "engine/race.h"

// It points into itself, so it cannot be copied.
typedef struct {
    Instance main;
    Instance spare; // For memory that `main` cannot take; it has no strategy if there is none.
    Instance *last; // The one that ran last.
    Buffers bound;  // No shape while nothing is bound.
} Plan;

// After a failure too, call plan_close.
bool plan_open(Plan *plan, const Job *job, const Choice *chosen, bool with_spare, Error *error);
void plan_close(Plan *plan, Error *error);

// NULL unbinds.
bool plan_bind(Plan *plan, const Arrays *host, Error *error);

// Checks the arrays and finds out what memory they are. It changes nothing.
bool plan_admit(const Plan *plan, const Arrays *host, Buffers *buffers, Error *error);
bool plan_run(Plan *plan, const Buffers *buffers, Error *error);
// Both.
// Whether plan_run may instead be instance_start and instance_finish of `main`.
bool plan_can_start(const Plan *plan, const Buffers *buffers);
bool plan_execute(Plan *plan, const Arrays *host, Error *error);
