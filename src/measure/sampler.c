#include "measure/sampler.h"

#include "base/clock.h"
#include "base/format.h"
#include "plan/planner.h"
#include "results/stats.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// When --repeats is not given.
#define TIGHT_SPREAD 0.01
enum { FEWEST_SAMPLES = 9, FEWEST_FOR_TIGHT = 21, MAX_KEPT_SAMPLES = 90 };

#define DETAILS_BUDGET_S 0.05
enum { MAX_DETAILED_RUNS = 5 };

size_t sampling_rounds(const Sampling *sampling) {
    return sampling->repeats ? min_size(sampling->rounds, sampling->repeats) : sampling->rounds;
}

// Of the first run, so that all strategies have had the same inputs.
static void keep_checksum(Sampler *sampler, const Runner *runner) {
    if (!sampler->result->checksum) {
        uint64_t sum = output_checksum(&runner->job, &runner->hosts[0].arrays);
        sampler->result->checksum =
            arena_string(sampler->memory, label_of("%016" PRIx64, sum).text);
    }
}

// GPUs that are measured together start each run at once, and none checks while another still runs.
static bool checked_run(Sampler *sampler, Runner *runner, double *seconds, Error *error) {
    const BarrierMember *member = &sampler->request->member;
    if (!runner_prepare(runner, error)) {
        return false;
    }
    barrier_wait(member, ++sampler->moment);
    barrier_wait(member, ++sampler->moment); // One that had gone to sleep is now awake.
    bool ok = runner_time(runner, seconds, error);
    barrier_wait(member, ++sampler->moment);
    if (!ok || !runner_verify(runner, sampler->reference, error)) {
        return false;
    }
    keep_checksum(sampler, runner);
    return true;
}

static bool round_is_done(const Sampler *sampler, size_t taken, double elapsed_s) {
    const Sampling *sampling = &sampler->request->sampling;
    const Result *result = sampler->result;
    size_t rounds = sampling_rounds(sampling);
    if (sampling->repeats) {
        return result->sample_count + taken >=
               round_start(result->rounds + 1, rounds, sampling->repeats);
    }
    if (result->rounds > 0) {
        return taken >= sampler->runs_a_round;
    }
    if (taken * rounds < FEWEST_SAMPLES) {
        return false;
    }
    if (taken >= MAX_KEPT_SAMPLES / rounds || elapsed_s >= sampling->budget_s / (double)rounds) {
        return true;
    }
    double sorted[MAX_KEPT_SAMPLES];
    memcpy(sorted, result->samples_s, taken * sizeof *sorted);
    return taken * rounds >= FEWEST_FOR_TIGHT &&
           estimate_spread(estimate_of(sorted, taken, 1)) <= TIGHT_SPREAD;
}

static bool take_samples(Sampler *sampler, Runner *runner, size_t *taken, Error *error) {
    double *samples_s = sampler->result->samples_s + sampler->result->sample_count;
    for (size_t i = 0; i < sampler->request->sampling.warmup; i++) {
        double seconds = 0;
        if (!checked_run(sampler, runner, &seconds, error)) {
            return false;
        }
    }
    int64_t start = clock_now();
    for (*taken = 0; !round_is_done(sampler, *taken, seconds_since(start)); ++*taken) {
        if (!checked_run(sampler, runner, &samples_s[*taken], error)) {
            return false;
        }
        for (size_t i = 0; sampler->latency_s && i < runner->burst; i++) {
            sampler->latency_s[sampler->latency_count++] = runner->latency_s[i];
        }
    }
    return true;
}

// In runs of their own, because the events would cost a small timed run several percent.
static bool take_details(Sampler *sampler, Runner *runner, Error *error) {
    size_t repeats = sampler->request->sampling.repeats;
    size_t most = repeats ? min_size(repeats, MAX_DETAILED_RUNS) : MAX_DETAILED_RUNS;
    Result *result = sampler->result;
    double *const medians[] = {&result->phase_s[UPLOAD], &result->phase_s[KERNEL],
                               &result->phase_s[DOWNLOAD], &result->host_read_s,
                               &result->host_write_s};
    double samples_s[COUNT_OF(medians)][MAX_DETAILED_RUNS];
    size_t taken = 0;
    int64_t start = clock_now();
    do {
        Details run;
        if (!runner_run_in_detail(runner, sampler->reference, &run, error)) {
            return false;
        }
        const double figures[] = {run.phase_s[UPLOAD], run.phase_s[KERNEL], run.phase_s[DOWNLOAD],
                                  run.host_read_s, run.host_write_s};
        for (size_t i = 0; i < COUNT_OF(medians); i++) {
            samples_s[i][taken] = figures[i];
        }
    } while (++taken < most && (repeats || seconds_since(start) < DETAILS_BUDGET_S));
    for (size_t i = 0; i < COUNT_OF(medians); i++) {
        *medians[i] = median_of(samples_s[i], taken);
    }
    return true;
}

// Discarding destroys the poison, and could leave the right answer of an earlier run in its place.
static bool check_without_discarding(Sampler *sampler, Runner *runner, Error *error) {
    if (!runner_instance(runner)->discards) {
        return true;
    }
    double seconds = 0;
    for (size_t i = 0; i < runner->executor.depth; i++) {
        executor_instance(&runner->executor, i)->keeps_outputs = true;
    }
    bool ok = runner_run(runner, sampler->reference, &seconds, error);
    if (ok) {
        keep_checksum(sampler, runner);
    }
    for (size_t i = 0; i < runner->executor.depth; i++) {
        executor_instance(&runner->executor, i)->keeps_outputs = false;
    }
    return ok;
}

// Later rounds repeat what the first one chose, so tuning is paid once.
static bool start_runner(Sampler *sampler, Runner *runner, Error *error) {
    if (!job_may_go_on(&sampler->job, error) ||
        !runner_check(&sampler->job, &sampler->choice, sampler->tuned,
                      sampler->request->member.host_bytes, error)) {
        return false;
    }
    Job one = executor_job(&sampler->job);
    if (!sampler->tuned && sampler->info->options) {
        int64_t start = clock_now();
        if (!choose_tuning(sampler->choice.strategy, &one, &(IntendedUse){0}, &sampler->choice,
                           error)) {
            return false;
        }
        sampler->result->tuning_s = seconds_since(start);
    }
    sampler->tuned = true;
    sampler->result->tuning = sampler->choice.tuning;
    sampler->result->device_bytes =
        max_size(1, one.workload.in_flight) *
        strategy_needs(sampler->choice.strategy, &one, &sampler->choice.tuning).device_bytes;
    if (!runner_start(runner, &sampler->job, sampler->request->seed, &sampler->choice, error)) {
        return false;
    }
    sampler->result->tuning = runner_instance(runner)->tuning; // A graph may have been given up.
    sampler->result->hints = runner_instance(runner)->hints;
    return true;
}

static void keep_round(Sampler *sampler, const Runner *runner, size_t taken) {
    Result *result = sampler->result;
    sampler->runs_a_round = taken;
    sampler->setup_s[result->rounds] = runner->setup_s;
    sampler->first_touch_s[result->rounds] = runner->first_touch_s;
    result->sample_count += taken;
    result->rounds++;
    result->first_touch_s = median_of(sampler->first_touch_s, result->rounds);
    result->setup_s = median_of(sampler->setup_s, result->rounds) + fmax(0, result->tuning_s);
    if (sampler->latency_count > 0) {
        result->frame_median_s = median_of(sampler->latency_s, sampler->latency_count);
        result->frame_p99_s = sampler->latency_s[divide_up(99 * sampler->latency_count, 100) - 1];
    }
}

bool sampler_take_round(Sampler *sampler, Error *error) {
    Result *result = sampler->result;
    bool first = result->rounds == 0;
    if (first) {
        size_t capacity = max_size(sampler->request->sampling.repeats, MAX_KEPT_SAMPLES);
        bool frames = sampler->job.workload.in_flight > 0;
        result->samples_s = arena_allocate(sampler->memory, capacity, sizeof(double));
        sampler->latency_s =
            frames ? arena_allocate(sampler->memory, capacity * MAX_BURST, sizeof(double)) : NULL;
    }
    if (!result->samples_s) {
        return FAIL_NO_MEMORY(error);
    }
    Runner runner = {0};
    bool thorough = first && !sampler->request->member.barrier;
    size_t taken = 0;
    if (start_runner(sampler, &runner, error) &&
        (!thorough || check_without_discarding(sampler, &runner, error)) &&
        take_samples(sampler, &runner, &taken, error) && thorough) {
        take_details(sampler, &runner, error);
    }
    runner_stop(&runner, error);
    if (error->kind == ERROR_NONE) {
        keep_round(sampler, &runner, taken);
    }
    return error->kind == ERROR_NONE;
}

bool sampler_take_trace(Sampler *sampler, Error *error) {
    Runner runner = {0};
    if (start_runner(sampler, &runner, error)) {
        trace_run(&runner, sampler->reference, sampler->memory, &sampler->result->trace, error);
    }
    runner_stop(&runner, error);
    return error->kind == ERROR_NONE;
}

// The times go: a strategy that was wrong once must not be read as a fast one.
void sampler_give_up(Sampler *sampler, const Error *cause) {
    Status status = STATUS_FAILED;
    if (cause->kind == ERROR_UNAVAILABLE) {
        status = STATUS_SKIPPED;
    } else if (cause->kind == ERROR_WRONG) {
        status = STATUS_WRONG;
    }
    Tuning tuning = sampler->result->tuning;
    *sampler->result =
        result_unmeasured(sampler->info->name, status, arena_string(sampler->memory, cause->text));
    sampler->result->tuning = tuning;
}
