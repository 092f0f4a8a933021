// Picks the fastest of a few tunings by trying them.
#pragma once

#include "engine/strategy.h"

enum { MOST_CHOICES = 16 };

typedef struct {
    const Strategy *strategy;
    Tuning tuning;
} Choice;

struct Shortlist {
    Choice choices[MOST_CHOICES];
    size_t count;
    const Strategy *strategy; // Whose proposals these are.
};

// Fits a proposal to the job, and adds it if it is new and there is device memory for it.
void shortlist_add(Shortlist *list, const Job *job, Tuning tuning);
// Never empty: if nothing fits, the one choice fails strategy_check with the reason.
Shortlist shortlist_of(const Strategy *strategy, const Job *job);

// ERROR_UNAVAILABLE takes the choice out of the race; any other error ends the race.
typedef bool (*Trial)(void *context, const Choice *choice, double *seconds, Error *error);

// The first choice wins unless another is clearly faster. `*seconds` is infinite if none could run.
bool race(const Shortlist *list, Trial trial, void *context, double budget_s, Choice *winner,
          double *seconds, Error *error);
