// Which strategy suits Record.situation, from the record's measurements alone.
#pragma once

#include "base/strategies.h"
#include "results/cause.h"
#include "results/lapses.h"
#include "results/ranking.h"

// A strategy that is faster for each run but takes longer to set up than another.
typedef struct {
    const Contender *costlier; // NULL if there is no such trade.
    const Contender *cheaper;
    size_t runs; // From here on the costlier one is ahead.
} Payoff;

typedef struct {
    Ranking ranking; // By set-up and all the runs.
    Payoff payoff;
    Cause cause;
} Pick;

typedef enum {
    NOT_IN_RECORD,
    NOT_VERIFIED,
    NO_SETUP_TIME,
    TOO_LARGE_FOR_GPU,
    NOT_FOR_MALLOC
} Objection;

typedef struct {
    const char *strategy;
    Objection objection;
    const Result *result; // For NOT_VERIFIED.
} Omission;

typedef enum { ADVISED, IS_SIMULATED, NO_SUCH_SHAPE, OUT_OF_RANGE, NOTHING_USABLE } Answer;

// Points into itself and into the record, so it cannot be copied.
typedef struct {
    Answer answer;
    size_t smallest, largest; // The elements measured for this shape.
    size_t below, above;      // The nearest of them; equal unless the figures are interpolated.
    Contenders contenders;
    bool counts_host; // The host's writing and reading differ between strategies, and are in the
                      // costs.
    Pick overall;
    Pick on_gpu;
    Payoff pinning; // Of pinning in place against staging, without tuning; 0 runs if it never pays.
    Omission omissions[STRATEGY_COUNT];
    size_t omission_count;
    Lapses lapses;       // Failures of the contenders, in other cases.
    Lapses disqualified; // Wrong anywhere, or failed in the cases that the advice rests on.
} Advice;

void advise(const Record *record, Advice *advice);
// The first GPU strategy that was disqualified, or NULL.
const Lapse *disqualified_on_gpu(const Advice *advice);
// As measured, it took more device memory than the situation allows; but its buffers can shrink.
bool must_shrink(const Situation *situation, const Result *result);
// The asker's pipeline, or its source, is not the record's.
bool asks_about_another_pipeline(const Record *record);
