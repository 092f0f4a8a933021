// Gathers one strategy's result for one case, a round at a time. Each round sets it up afresh.
#pragma once

#include "measure/request.h"
#include "measure/runner.h"

typedef struct {
    const Request *request;
    const Reference *reference;
    Arena *memory; // The record's.
    const StrategyInfo *info;
    Choice choice;
    bool tuned; // The choice has its tuning.
    Job job;
    uint64_t moment;   // That of its last wait at the barrier.
    double *latency_s; // Of each frame so far.
    size_t latency_count;
    Result *result;
    size_t runs_a_round; // As the first round found, so that all rounds weigh the same.
    double setup_s[MAX_ROUNDS];
    double first_touch_s[MAX_ROUNDS];
} Sampler;

// Fewer than asked for if there are not enough repeats to go round.
size_t sampling_rounds(const Sampling *sampling);

// `error` gets the cause of a false; sampler_give_up then writes it into the result.
bool sampler_take_round(Sampler *sampler, Error *error);
bool sampler_take_trace(Sampler *sampler, Error *error);
void sampler_give_up(Sampler *sampler, const Error *cause);
