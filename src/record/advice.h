// Which strategy suits Record.situation, from the record's measurements alone.
#pragma once

#include "base/text.h"
#include "record/catalogue.h"
#include "record/ranking.h"

// A strategy that is faster for each run but takes longer to set up than another.
typedef struct {
    const Contender *costlier; // NULL if there is no such trade.
    const Contender *cheaper;
    size_t runs; // From here on the costlier one is ahead.
} Payoff;

typedef struct {
    Ranking ranking; // By set-up and all the runs.
    Payoff payoff;
    const char *limited_by; // "link", "kernel", "launch latency" or "host"; NULL if unknown.
} Choice;

typedef struct {
    const char *strategy;
    const char *reason;
} Omission;

typedef enum { ADVISED, IS_SIMULATED, NO_SUCH_SHAPE, OUT_OF_RANGE, NOTHING_USABLE } Answer;

// Points into itself and into the record, so it cannot be copied.
typedef struct {
    Answer answer;
    size_t smallest, largest; // The elements measured for this shape.
    size_t below, above;      // The nearest of them; equal unless the figures are interpolated.
    Contenders contenders;
    Choice overall;
    Choice on_gpu;
    Omission omissions[STRATEGY_COUNT];
    size_t omission_count;
} Advice;

void advise(const Record *record, Advice *advice);
// One paragraph of plain text.
void advice_in_words(const Record *record, const Advice *advice, Text *out);
