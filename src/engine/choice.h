// A strategy with its tuning, and the few of them that are worth a trial.
#pragma once

#include "base/format.h"
#include "engine/strategy.h"

enum { MAX_CHOICES = 16 };

typedef struct {
    const Strategy *strategy;
    Tuning tuning;
} Choice;

// Such as "streams chunks=4 streams=2".
Label choice_label(const Choice *choice);

struct Shortlist {
    Choice choices[MAX_CHOICES];
    size_t count;
    const Strategy *strategy; // Whose proposals these are.
};

// Fits a proposal to the job, and adds it if it is new and there is device memory for it. For a
// large job it must also use no fewer threads than the strategy does by default.
void shortlist_add(Shortlist *list, const Job *job, Tuning tuning);
// Never empty: if nothing fits, the one choice fails strategy_check with the reason.
Shortlist shortlist_of(const Strategy *strategy, const Job *job);
