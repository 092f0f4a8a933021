#include "runtime/planner.h"

#include "engine/trials.h"
#include "runtime/catalogue.h"

#include <math.h>

#define TUNING_BUDGET_S (gpu_is_simulated ? 0.02 : 0.25)
// Runs that move less than this in all take less time than planning them could save.
#define WORTH_TRIALS (2.0 * GIB)
#define WORTH_STAGING (32.0 * MIB)
// In bytes of all the arrays: what a CPU does in the time of one launch, and where chunks pay.
#define CPU_IS_QUICKER (96 * KIB)
#define OVERLAP_PAYS (48 * MIB)
// The CPU and the GPU gain from sharing only if neither is this many times as fast.
#define ONE_SIDED 10

bool choose_without_trials(const Strategy *strategy, const Job *job, Choice *chosen, Error *error) {
    if (strategy->check && !strategy->check(job, error)) {
        return false;
    }
    *chosen = shortlist_of(strategy, job).choices[0];
    return strategy_check(strategy, job, &chosen->tuning, error);
}

static bool can_run(StrategyId id, const Job *job, Choice *guess) {
    return (job->gpu || strategy_list[id].processor == ON_CPU) &&
           choose_without_trials(strategy_table[id], job, guess, &(Error){0});
}

static Allocate trial_memory(const Strategy *strategy) {
    return info_of(strategy)->pins_in_place ? allocate_pinned : strategy->allocate;
}

// Trials that found no room leave the guess standing.
static bool close_trials(Trials *trials, Error *why, Error *error) {
    trials_close(trials, why);
    return why->kind == ERROR_UNAVAILABLE || error_pass_on(error, why);
}

static bool has_few_runs(const Job *job, const Wishes *wishes, double bytes) {
    return wishes->runs && (double)wishes->runs * (double)job_bytes(job) *
                                   (double)workload_launches(&job->workload) <
                               bytes;
}

bool choose_tuning(const Strategy *strategy, const Job *job, const Wishes *wishes, Choice *chosen,
                   Error *error) {
    if (!choose_without_trials(strategy, job, chosen, error)) {
        return false;
    }
    bool open =
        shortlist_of(strategy, job).count > 1 ||
        (strategy_takes(info_of(strategy), PART_GPU_SHARE) && !job->settings.tuning.gpu_share);
    if (wishes->quick || !open) {
        return true;
    }
    Trials trials;
    Error why = {0};
    Choice best = {strategy};
    double seconds = 0;
    if (trials_open(&trials, job, trial_memory(strategy), wishes->sample, &why) &&
        trials_tune(&trials, strategy, TUNING_BUDGET_S, &best.tuning, &seconds, &why)) {
        best.tuning = trials_carry_over(&trials, job, &best);
        *chosen = strategy_check(strategy, job, &best.tuning, &why) ? best : *chosen;
    }
    return close_trials(&trials, &why, error);
}

// The first of these that can run.
static bool guess_strategy(const Job *job, const Wishes *wishes, Choice *chosen, Error *error) {
    size_t bytes = job_bytes(job);
    bool once = workload_launches(&job->workload) == 1;
    bool pinned = wishes->memory == PINNED_MEMORY;
    bool managed = wishes->memory == MANAGED_MEMORY;
    const struct {
        StrategyId id;
        bool suits;
    } order[] = {
        {STRATEGY_CPU, bytes <= CPU_IS_QUICKER && once && job->workload.work == 0},
        {STRATEGY_MANAGED_STREAMS, managed && bytes > OVERLAP_PAYS},
        {STRATEGY_MANAGED, managed},
        {STRATEGY_MANAGED_ON_DEMAND, managed},
        {STRATEGY_ZERO_COPY, pinned && once && bytes <= OVERLAP_PAYS &&
                                 job->workload.element_bytes <= 16 && job->workload.in_flight <= 1},
        {STRATEGY_STREAMS, pinned},
        {STRATEGY_EXPLICIT_PINNED, pinned},
        {STRATEGY_STREAMS_STAGED, !has_few_runs(job, wishes, WORTH_STAGING)},
        {STRATEGY_EXPLICIT, true},
        {STRATEGY_STREAMS_STAGED, true},
        {STRATEGY_ZERO_COPY, pinned},
        {STRATEGY_CPU, true},
    };
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        if (order[i].suits && can_run(order[i].id, job, chosen)) {
            return true;
        }
    }
    return choose_without_trials(strategy_table[job->gpu ? STRATEGY_EXPLICIT : STRATEGY_CPU], job,
                                 chosen, error);
}

typedef struct {
    Trials trials;
    Shortlist finalists;
    double best_s;
} Contest;

static bool enter(Contest *contest, StrategyId id, double budget_s, double *seconds, Error *error) {
    Choice choice;
    Error why = {0};
    *seconds = INFINITY;
    if (!can_run(id, &contest->trials.job, &choice) ||
        !trials_tune(&contest->trials, choice.strategy, budget_s, &choice.tuning, seconds, &why)) {
        *seconds = INFINITY;
        return why.kind == ERROR_UNAVAILABLE || error_pass_on(error, &why);
    }
    if (*seconds * 1.3 < contest->best_s) {
        contest->finalists.count = 0;
    }
    if (*seconds < 1.3 * contest->best_s) {
        contest->finalists.choices[contest->finalists.count++] = choice;
    }
    contest->best_s = fmin(contest->best_s, *seconds);
    return true;
}

// Each strategy is tuned alone, and those that come close race each other.
static bool hold_contest(Contest *contest, MemoryKind memory, double budget_s, Choice *winner,
                         Error *error) {
    const Job *job = &contest->trials.job;
    bool pinned = memory != MALLOC_MEMORY;
    bool large = job_bytes(job) > OVERLAP_PAYS;
    double seconds = 0;
    double cpu_s = 0;
    bool ok = enter(contest, STRATEGY_CPU, 0.05 * budget_s, &cpu_s, error) &&
              enter(contest, pinned ? STRATEGY_STREAMS : STRATEGY_STREAMS_STAGED,
                    (isfinite(cpu_s) ? 0.35 : 0.7) * budget_s, &seconds, error);
    double gpu_s = seconds;
    if (ok && (!large || !isfinite(gpu_s))) {
        ok = enter(contest, pinned ? STRATEGY_EXPLICIT_PINNED : STRATEGY_EXPLICIT, 0, &seconds,
                   error);
    }
    if (ok && pinned && (workload_launches(&job->workload) == 1 || !large)) {
        ok = enter(contest, STRATEGY_ZERO_COPY, 0, &seconds, error);
    }
    if (ok && memory == PINNED_MEMORY && fmin(cpu_s, gpu_s) > 30e-6 &&
        fmax(cpu_s, gpu_s) < ONE_SIDED * fmin(cpu_s, gpu_s)) {
        ok = enter(contest, STRATEGY_HYBRID, 0.3 * budget_s, &seconds, error);
    }
    if (!ok || contest->finalists.count == 0) {
        return ok && FAIL(error, ERROR_UNAVAILABLE, "no strategy could be tried");
    }
    *winner = contest->finalists.choices[0];
    return contest->finalists.count == 1 || contest->best_s > 0.1 * budget_s * 2 ||
           race(&contest->finalists, trials_time, &contest->trials, 0.35 * budget_s, winner,
                &contest->best_s, error);
}

// `*seconds` stays infinite if there was no room for trials.
static bool find_best(const Job *job, const Wishes *wishes, MemoryKind memory, double budget_s,
                      Choice *chosen, double *seconds, Error *error) {
    Contest contest = {.best_s = INFINITY};
    Error why = {0};
    Choice winner;
    *seconds = INFINITY;
    if (trials_open(&contest.trials, job,
                    memory == MALLOC_MEMORY ? allocate_malloc : allocate_pinned, wishes->sample,
                    &why) &&
        hold_contest(&contest, memory, budget_s, &winner, &why)) {
        winner.tuning = trials_carry_over(&contest.trials, job, &winner);
        if (strategy_check(winner.strategy, job, &winner.tuning, &why)) {
            *chosen = winner;
            *seconds = contest.best_s;
        }
    }
    return close_trials(&contest.trials, &why, error);
}

// Pinning is taken to cost what pinning the scratch arrays did.
static bool try_pinning(const Job *job, const Wishes *wishes, double to_beat_s, Choice *chosen,
                        Error *error) {
    Trials trials = {0};
    Error why = {0};
    Choice choice;
    double seconds = 0;
    if (can_run(STRATEGY_STREAMS_REGISTERED, job, &choice) &&
        trials_open(&trials, job, allocate_pinned, wishes->sample, &why) &&
        trials_tune(&trials, choice.strategy, 0.2 * TUNING_BUDGET_S, &choice.tuning, &seconds,
                    &why) &&
        seconds + (wishes->runs ? trials.allocation_s / (double)wishes->runs : 0) < to_beat_s) {
        choice.tuning = trials_carry_over(&trials, job, &choice);
        *chosen = strategy_check(choice.strategy, job, &choice.tuning, &why) ? choice : *chosen;
    }
    return close_trials(&trials, &why, error);
}

bool choose_strategy(const Job *job, const Wishes *wishes, Choice *chosen, Error *error) {
    if (!guess_strategy(job, wishes, chosen, error)) {
        return false;
    }
    bool managed = wishes->memory == MANAGED_MEMORY;
    if (wishes->quick ||
        has_few_runs(job, wishes, WORTH_TRIALS * (double)(job_bytes(job) > OVERLAP_PAYS) + MIB) ||
        (managed && !job->pipeline->expect)) {
        return true;
    }
    if (!job->gpu) {
        return choose_tuning(chosen->strategy, job, wishes, chosen, error);
    }
    bool may_pin = wishes->may_pin && wishes->memory == MALLOC_MEMORY;
    Choice best = *chosen;
    double seconds = 0;
    if (!find_best(job, wishes, wishes->memory, TUNING_BUDGET_S * (may_pin ? 0.4 : 1), &best,
                   &seconds, error)) {
        return false;
    }
    // Managed memory is never allocated for trials. A CPU that beats pinned memory beats it too.
    if (!managed || info_of(best.strategy)->processor == ON_CPU) {
        *chosen = best;
    }
    return !may_pin || try_pinning(job, wishes, seconds, chosen, error);
}
