// Chooses what the settings leave open of the plan for `streams`: a model of the measured link and
// kernel draws up a short list, and trial runs pick from it.
#pragma once

#include "pipeline/job.h"

size_t plan_device_bytes(const Job *job, const Plan *plan);
// Of all the plans that the settings allow, the one that takes the least device memory.
Plan leanest_plan(const Job *job);

// Runs the whole job under `plan`, and gives the time of a run.
typedef bool (*Trial)(void *context, const Plan *plan, double *seconds, Error *error);

// `host` is pinned and holds valid inputs.
bool choose_plan(const Job *job, const Arrays *host, Trial trial, void *context, Plan *chosen,
                 Error *error);
