// Measures one case: its limits and every chosen strategy, taking turns over several rounds.
#pragma once

#include "measure/measure.h"
#include "pipeline/job.h"

// `job` lacks only the workload and settings, which come from `one`. `progress` has its case and
// time left. After ERROR_STICKY the case holds what was measured; after any other error, drop it.
bool measure_case(const Request *request, Job job, Progress progress, Arena *memory, Case *one,
                  Error *error);
