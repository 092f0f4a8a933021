// Who wins, under the one rule for ties that verdicts, sweeps and advice share.
#pragma once

#include "results/record.h"

// Costs closer than this share are a tie, as are costs whose intervals overlap, unless one is
// noisy.
#define TIE_MARGIN 0.03

typedef struct {
    const Result *result;
    const Case *source;
    Estimate run;
    double setup_s;
    double host_s; // The host's writing and reading around each run.
    Estimate cost; // What is ranked: one run, or set-up and many runs.
} Contender;

typedef struct {
    Contender entries[MAX_RESULTS];
    size_t count;
} Contenders;

typedef enum { APART, TIED, TOO_NOISY } Closeness;

// Points into the Contenders that it was made from.
typedef struct {
    const Contender *fastest;   // NULL if there is no contender.
    const Contender *winner;    // The simplest that ties with the fastest and that none beats.
    const Contender *runner_up; // The fastest of the others, or NULL.
    Closeness closeness;        // Between the winner and the runner-up.
} Ranking;

// The second leaves out those in which the CPU does some of the work.
typedef enum { ALL_STRATEGIES, GPU_STRATEGIES } Scope;

// Adds a verified result. Of two with the same strategy, the faster stays.
void contenders_add(Contenders *contenders, const Case *source, const Result *result);
void contenders_of_case(const Case *one, Contenders *contenders);
const Contender *contenders_find(const Contenders *contenders, const char *strategy);
bool contender_in_scope(const Contender *contender, Scope scope);

// The result's time; with too few runs for an interval, as wide as such runs tend to scatter.
Estimate cautious_time(const Result *result);
Closeness closeness_of(Estimate a, Estimate b);
Ranking rank(const Contenders *contenders, Scope scope);
// The runner-up's cost over the winner's; NaN without one.
double ranking_margin(const Ranking *ranking);

typedef struct {
    const Result *result; // NULL if nothing in scope was verified.
    Closeness closeness;
} Winner;

Winner case_winner(const Case *one, Scope scope);
