// Chooses a strategy's tuning, and for `auto` the strategy too. MEMSTRAT_LOG=plan shows how.
#pragma once

#include "plan/candidates.h"

// The strategy's best guess, if it can run at all. It logs nothing.
bool choose_without_trials(const Strategy *strategy, const Job *job, Choice *chosen, Error *error);
// A tuning from a saved line, fitted and checked.
bool choose_saved(const Strategy *strategy, const Job *job, Tuning saved, Choice *chosen,
                  Error *error);

// Where there is no room for trials, these two fall back on guessing.
bool choose_tuning(const Strategy *strategy, const Job *job, const IntendedUse *use, Choice *chosen,
                   Error *error);
// If trials chose a strategy that computes on the CPU, `*gpu_element_s` is the seconds an element
// that the best one on the GPU alone took, without pinning in place. Otherwise it is 0.
bool choose_strategy(const Job *job, const IntendedUse *use, Choice *chosen, double *gpu_element_s,
                     Error *error);
// That strategy if it can take the job's whole arrays, or else the best guess for its memory.
bool choose_for_whole(const Strategy *strategy, const Job *job, Choice *chosen, Error *error);
