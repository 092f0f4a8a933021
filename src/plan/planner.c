#include "plan/planner.h"

#include "base/log.h"
#include "base/thresholds.h"
#include "engine/trials.h"
#include "plan/catalogue.h"
#include "platform/gpu_clock.h"

#include <math.h>

_Static_assert((int)STRATEGY_COUNT <= (int)MAX_CHOICES, "the final must hold every strategy");

bool choose_without_trials(const Strategy *strategy, const Job *job, Choice *chosen, Error *error) {
    if (strategy->check && !strategy->check(job, error)) {
        return false;
    }
    *chosen = shortlist_of(strategy, job).choices[0];
    return strategy_check(strategy, job, &chosen->tuning, error);
}

static bool announce(const Choice *chosen, const char *why) {
    LOG_PLAN("chose %s: %s", choice_label(chosen).text, why);
    return true;
}

bool choose_saved(const Strategy *strategy, const Job *job, Tuning saved, Choice *chosen,
                  Error *error) {
    *chosen = (Choice){strategy, strategy_fit(strategy, job, saved)};
    for (TuningPart part = 0; part < PART_COUNT; part++) {
        if (tuning_get(&saved, part) && !strategy_takes(info_of(strategy), part)) {
            LOG_PLAN("ignored the line's %s=, which %s does not take", tuning_parts[part].name,
                     info_of(strategy)->name);
        }
    }
    return strategy_check(strategy, job, &chosen->tuning, error) &&
           announce(chosen, "the saved tuning line says so");
}

static void log_job(const char *name, const Job *job, const IntendedUse *use) {
    LOG_PLAN("%s for %s (%s) of %s memory, with up to %s", name,
             format_count(job->workload.elements, "element").text,
             format_bytes(job_bytes(job)).text, memory_names[use->memory],
             format_count(job_threads(job), "thread").text);
}

static void leave_out(const Strategy *strategy, const char *why) {
    LOG_PLAN("left out %s: %s", info_of(strategy)->name, why);
}

static bool can_run(const Strategy *strategy, const Job *job, Choice *guess) {
    Error why = {0};
    locale_t callers_locale = enter_c_locale(); // The reason may hold numbers.
    bool runs = choose_without_trials(strategy, job, guess, &why);
    leave_c_locale(callers_locale);
    if (!runs) {
        leave_out(strategy, why.text);
    }
    return runs;
}

static bool open_trials(Trials *trials, const Job *job, Allocate allocate, const IntendedUse *use,
                        Error *why) {
    if (!trials_open(trials, job, allocate, use->sample, why)) {
        return false;
    }
    LOG_PLAN("trials run on %s", format_count(trials->job.workload.elements, "element").text);
    return true;
}

// Trials that found no room leave the earlier choice standing.
static bool close_trials(Trials *trials, Error *why, Error *error) {
    trials_close(trials, why);
    if (why->kind == ERROR_UNAVAILABLE) {
        LOG_PLAN("gave up these trials: the machine has no room or no support for them");
    }
    return why->kind == ERROR_UNAVAILABLE || error_pass_on(error, why);
}

// Makes the winner of trials the choice for the real job, if it fits that too.
static bool adopt(const Trials *trials, const Job *job, Choice winner, Choice *chosen, Error *why) {
    winner.tuning = trials_carry_over(trials, job, &winner);
    if (!strategy_check(winner.strategy, job, &winner.tuning, why)) {
        return false;
    }
    *chosen = winner;
    return true;
}

#define QUICK "the plan is to be quick, so no trials were made"
#define FASTEST "it was the fastest in the trials, or as good as that"
#define GUESS_STANDS "the trials gave no result, so the guess stands"

bool choose_tuning(const Strategy *strategy, const Job *job, const IntendedUse *use, Choice *chosen,
                   Error *error) {
    const StrategyInfo *info = info_of(strategy);
    log_job(info->name, job, use);
    if (!choose_without_trials(strategy, job, chosen, error)) {
        return false;
    }
    bool open = shortlist_of(strategy, job).count > 1 ||
                (strategy_takes(info, PART_GPU_SHARE) && !job->settings.tuning.gpu_share);
    if (use->quick || !open) {
        return announce(chosen, open ? QUICK : "it has no other tuning to try");
    }
    Trials trials;
    Error why = {0};
    Choice best = {strategy};
    double seconds = 0;
    bool tuned =
        open_trials(&trials, job, info->pins_in_place ? allocate_pinned : strategy->allocate, use,
                    &why) &&
        trials_tune(&trials, strategy, gpu_time_limit(TRIALS_BUDGET_S), &best.tuning, &seconds,
                    &why) &&
        isfinite(seconds) && adopt(&trials, job, best, chosen, &why);
    return close_trials(&trials, &why, error) && announce(chosen, tuned ? FASTEST : GUESS_STANDS);
}

static bool guess_strategy(const Job *job, const IntendedUse *use, Choice *chosen, Error *error) {
    Candidates candidates = candidates_to_guess(job, use);
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        const Candidate *candidate = &candidates.in_order[i];
        if (candidate->ruled_out) {
            leave_out(candidate->strategy, candidate->why);
        } else if (can_run(candidate->strategy, job, chosen)) {
            LOG_PLAN("guessed %s: %s", choice_label(chosen).text, candidate->why);
            return true;
        }
    }
    // The plainest strategy gives the plainest reason.
    return choose_without_trials(strategy_table[job->gpu ? STRATEGY_EXPLICIT : STRATEGY_CPU], job,
                                 chosen, error);
}

// The best times so far. Each is infinite until there is one.
typedef struct {
    double cpu_s;
    double gpu_s;
    double any_s;
} BestTimes;

// NULL if it is worth a trial.
static const char *why_it_cannot_win(const StrategyInfo *info, const Job *job,
                                     const BestTimes *best) {
    double faster_s = fmin(best->cpu_s, best->gpu_s);
    if (info->serial && job_bytes(job) > OVERLAP_PAYS && isfinite(best->gpu_s)) {
        return "whole copies do not beat overlap on a large job";
    }
    if (info->processor == ON_BOTH && !(fmax(best->cpu_s, best->gpu_s) < ONE_SIDED * faster_s)) {
        return "the CPU or the GPU would have too little to add";
    }
    if (info->processor == ON_BOTH && faster_s <= WORTH_SHARING_S) {
        return "the job is too short to share";
    }
    return NULL;
}

static double share_of_budget(const StrategyInfo *info, const BestTimes *best) {
    if (info->processor != ON_GPU) {
        return info->processor == ON_CPU ? BUDGET_FOR_CPU : BUDGET_FOR_SHARING;
    }
    return isfinite(best->cpu_s) ? BUDGET_FOR_GPU_BESIDE_CPU : BUDGET_FOR_GPU;
}

// `*seconds` is infinite if the strategy cannot run.
static bool tune_alone(Trials *trials, const Strategy *strategy, double budget_s, Choice *choice,
                       double *seconds, Error *error) {
    Error why = {0};
    if (!can_run(strategy, &trials->job, choice) ||
        !trials_tune(trials, strategy, budget_s, &choice->tuning, seconds, &why)) {
        *seconds = INFINITY;
    }
    return why.kind == ERROR_UNAVAILABLE || error_pass_on(error, &why);
}

// Each strategy is tuned alone, and those that come close are tried again in turns.
static bool compare_strategies(Trials *trials, const Candidates *candidates, double budget_s,
                               Choice *winner, BestTimes *best, Error *error) {
    Choice tuned[STRATEGY_COUNT] = {0};
    double seconds[STRATEGY_COUNT];
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        const Candidate *candidate = &candidates->in_order[i];
        const StrategyInfo *info = info_of(candidate->strategy);
        const char *why =
            candidate->ruled_out ? candidate->why : why_it_cannot_win(info, &trials->job, best);
        seconds[i] = INFINITY;
        if (why) {
            leave_out(candidate->strategy, why);
        } else if (!info->pins_in_place &&
                   !tune_alone(trials, candidate->strategy, share_of_budget(info, best) * budget_s,
                               &tuned[i], &seconds[i], error)) {
            return false;
        }
        best->cpu_s = fmin(best->cpu_s, info->processor == ON_CPU ? seconds[i] : INFINITY);
        best->gpu_s = fmin(best->gpu_s, info->processor == ON_GPU ? seconds[i] : INFINITY);
        best->any_s = fmin(best->any_s, seconds[i]);
    }
    if (!isfinite(best->any_s)) {
        return FAIL(error, ERROR_UNAVAILABLE, "no strategy could be tried");
    }
    Shortlist final = {0};
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        if (seconds[i] <= WORTH_THE_FINAL * best->any_s) {
            final.choices[final.count++] = tuned[i];
        }
        if (seconds[i] == best->any_s && !winner->strategy) {
            *winner = tuned[i];
        }
    }
    if (final.count == 1 || best->any_s > TOO_LONG_FOR_FINAL * budget_s) {
        return true;
    }
    LOG_PLAN("%zu strategies came close, and are tried again", final.count);
    return trials_pick(trials, &final, BUDGET_FOR_FINAL * budget_s, winner, &best->any_s, error);
}

// The times are for one element, and infinite if the trials gave no result.
static bool try_strategies(const Job *job, const IntendedUse *use, const Candidates *candidates,
                           Choice *chosen, BestTimes *an_element, Error *error) {
    bool is_pageable = memory_of_trials(use) == PAGEABLE_MEMORY;
    double budget_s =
        gpu_time_limit(TRIALS_BUDGET_S) * (use->may_pin && is_pageable ? BUDGET_BEFORE_PINNING : 1);
    Trials trials;
    Error why = {0};
    Choice winner = {0};
    BestTimes best = *an_element = (BestTimes){INFINITY, INFINITY, INFINITY};
    if (open_trials(&trials, job, is_pageable ? allocate_pageable : allocate_pinned, use, &why) &&
        compare_strategies(&trials, candidates, budget_s, &winner, &best, &why) &&
        adopt(&trials, job, winner, chosen, &why)) {
        double count = (double)trials.job.workload.elements;
        *an_element = (BestTimes){best.cpu_s / count, best.gpu_s / count, best.any_s / count};
    }
    return close_trials(&trials, &why, error);
}

// Pinning is taken to cost what pinning the scratch arrays did.
static bool try_pinning(const Strategy *strategy, const Job *job, const IntendedUse *use,
                        Choice *chosen, double *best_element_s, Error *error) {
    Trials trials = {0};
    Error why = {0};
    Choice choice;
    double seconds = 0;
    if (can_run(strategy, job, &choice) && open_trials(&trials, job, allocate_pinned, use, &why) &&
        trials_tune(&trials, strategy, BUDGET_FOR_PINNING * gpu_time_limit(TRIALS_BUDGET_S),
                    &choice.tuning, &seconds, &why)) {
        seconds += use->runs ? trials.allocation_s / (double)use->runs : 0;
        LOG_PLAN("with its share of the pinning, a run of %s takes %s", info_of(strategy)->name,
                 trials_seconds_label(seconds).text);
        double element_s = seconds / (double)trials.job.workload.elements;
        if (element_s < *best_element_s && adopt(&trials, job, choice, chosen, &why)) {
            *best_element_s = element_s;
        }
    }
    return close_trials(&trials, &why, error);
}

static const char *why_no_trials(const Job *job, const IntendedUse *use) {
    if (use->quick) {
        return QUICK;
    }
    if (moves_less_than(job, use,
                        job_bytes(job) > OVERLAP_PAYS ? WORTH_LARGE_TRIALS : WORTH_TRIALS)) {
        return "so few runs would not repay trials";
    }
    if (use->memory == MANAGED_MEMORY && !job->pipeline->expect) {
        return "trials never allocate managed memory";
    }
    return NULL;
}

bool choose_strategy(const Job *job, const IntendedUse *use, Choice *chosen, double *gpu_element_s,
                     Error *error) {
    *gpu_element_s = 0;
    log_job("auto", job, use);
    if (!guess_strategy(job, use, chosen, error)) {
        return false;
    }
    const char *no_trials = why_no_trials(job, use);
    if (no_trials) {
        return announce(chosen, no_trials);
    }
    if (!job->gpu) {
        return choose_tuning(chosen->strategy, job, use, chosen, error);
    }
    Candidates candidates = candidates_to_try(job, use);
    Choice winner = *chosen;
    BestTimes an_element;
    if (!try_strategies(job, use, &candidates, &winner, &an_element, error)) {
        return false;
    }
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        const Candidate *candidate = &candidates.in_order[i];
        if (!candidate->ruled_out && info_of(candidate->strategy)->pins_in_place &&
            !try_pinning(candidate->strategy, job, use, &winner, &an_element.any_s, error)) {
            return false;
        }
    }
    if (!isfinite(an_element.any_s)) {
        return announce(chosen, GUESS_STANDS);
    }
    // Pinned memory stood in for managed memory. A CPU that beats the one beats the other too.
    Processor processor = info_of(winner.strategy)->processor;
    if (use->memory == MANAGED_MEMORY && processor != ON_CPU) {
        return announce(chosen, "the GPU beat the CPU on pinned memory, so the guess stands");
    }
    *chosen = winner;
    *gpu_element_s = processor != ON_GPU && isfinite(an_element.gpu_s) ? an_element.gpu_s : 0;
    return announce(chosen, FASTEST);
}

bool choose_for_whole(const Strategy *strategy, const Job *job, Choice *chosen, Error *error) {
    IntendedUse use = {info_of(strategy)->memory, .quick = true};
    return choose_without_trials(strategy, job, chosen, &(Error){0}) ||
           guess_strategy(job, &use, chosen, error);
}
