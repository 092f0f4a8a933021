// Which strategies `auto` considers for a job, and in what order. It goes by what each declares in
// its StrategyInfo and never by name, so a new strategy needs no change here.
#pragma once

#include "engine/choice.h"

// What the caller says about how the plan will be used.
typedef struct {
    MemoryKind memory;
    size_t runs; // 0 for very many.
    bool quick;  // No trials.
    bool may_pin;
    const Arrays *sample; // May be NULL.
} IntendedUse;

// Whether all the expected runs together move less than this.
bool moves_less_than(const Job *job, const IntendedUse *use, size_t bytes);

typedef struct {
    const Strategy *strategy;
    int rank; // The lowest goes first, and those that are ruled out last.
    bool ruled_out;
    const char *why; // It is ruled out; or, in a guess, it has its rank.
} Candidate;

// Every strategy once.
typedef struct {
    Candidate in_order[STRATEGY_COUNT];
} Candidates;

// The likeliest winner first.
Candidates candidates_to_guess(const Job *job, const IntendedUse *use);
// Each comes after those whose times decide whether it is worth a trial.
Candidates candidates_to_try(const Job *job, const IntendedUse *use);

// The scratch memory that strategies are compared on. It is never managed.
MemoryKind memory_of_trials(const IntendedUse *use);
