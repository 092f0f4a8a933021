// Predicts how long a plan takes, from a short measurement of each stage.
#pragma once

#include "pipeline/job.h"

typedef struct {
    double fixed_s[LANE_COUNT]; // For each chunk, however small.
    double per_element_s[LANE_COUNT];
} StageCosts;

// `host` is pinned and holds valid inputs. Its outputs are overwritten.
bool measure_stage_costs(const Job *job, const Arrays *host, StageCosts *costs, Error *error);
double predict_seconds(const StageCosts *costs, const Plan *plan, const Workload *workload);
// The Plan.download_piece that suits this link.
size_t pacing_piece(const StageCosts *costs, const Workload *workload);
