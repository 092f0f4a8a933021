// Chooses a strategy's tuning, and for `auto` the strategy too.
#pragma once

#include "engine/race.h"

typedef struct {
    MemoryKind memory;
    size_t runs; // 0 for very many.
    bool quick;  // No trials.
    bool may_pin;
    const Arrays *sample; // May be NULL.
} Wishes;

// The strategy's best guess, if it can run at all.
bool choose_without_trials(const Strategy *strategy, const Job *job, Choice *chosen, Error *error);
// Where there is no room for trials, both fall back on guessing.
bool choose_tuning(const Strategy *strategy, const Job *job, const Wishes *wishes, Choice *chosen,
                   Error *error);
bool choose_strategy(const Job *job, const Wishes *wishes, Choice *chosen, Error *error);
