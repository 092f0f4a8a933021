#include "measure/sampler.h"

#include "base/clock.h"
#include "base/format.h"
#include "measure/tracing.h"

#include <inttypes.h>
#include <string.h>

// When --repeats is not given.
#define TIGHT_SPREAD 0.01
enum { FEWEST_SAMPLES = 9, FEWEST_FOR_TIGHT = 21, MOST_SAMPLES = 90 };

#define PHASES_BUDGET_S 0.05
enum { MOST_PHASE_RUNS = 5 };

size_t sampling_rounds(const Sampling *sampling) {
    return sampling->repeats ? min_size(sampling->rounds, sampling->repeats) : sampling->rounds;
}

static bool may_go_on(const Sampler *sampler, Error *error) {
    const volatile sig_atomic_t *stop = sampler->request->stop;
    return !(stop && *stop) || FAIL(error, ERROR_STOPPED, "interrupted");
}

static bool checked_run(Sampler *sampler, Runner *runner, double *seconds, Error *error) {
    if (!may_go_on(sampler, error) || !runner_run(runner, sampler->reference, seconds, error)) {
        return false;
    }
    if (!sampler->result->checksum) {
        uint64_t sum = output_checksum(&runner->job, &runner->instance.host.arrays);
        sampler->result->checksum =
            arena_string(sampler->memory, label_of("%016" PRIx64, sum).text);
    }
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
    if (taken >= MOST_SAMPLES / rounds || elapsed_s >= sampling->budget_s / (double)rounds) {
        return true;
    }
    double sorted[MOST_SAMPLES];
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
    }
    return true;
}

// In runs of their own, because the events would cost a small timed run several percent.
static bool take_phases(Sampler *sampler, Runner *runner, Error *error) {
    size_t repeats = sampler->request->sampling.repeats;
    size_t most = repeats ? min_size(repeats, MOST_PHASE_RUNS) : MOST_PHASE_RUNS;
    double samples_s[LANE_COUNT][MOST_PHASE_RUNS];
    size_t taken = 0;
    int64_t start = clock_now();
    do {
        double run_s = 0;
        double phase_s[LANE_COUNT] = {0};
        if (!runner_run_phases(runner, sampler->reference, &run_s, phase_s, error)) {
            return false;
        }
        for (Lane lane = 0; lane < LANE_COUNT; lane++) {
            samples_s[lane][taken] = phase_s[lane];
        }
    } while (++taken < most && (repeats || seconds_since(start) < PHASES_BUDGET_S));
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        sampler->result->phase_s[lane] = median_of(samples_s[lane], taken);
    }
    return true;
}

// Later rounds repeat what the first one chose, so tuning is paid once.
static void keep_choices(Sampler *sampler, const Runner *runner) {
    Result *result = sampler->result;
    result->plan = runner->instance.plan;
    result->threads = runner->instance.threads;
    result->device_bytes = runner->instance.device_bytes;
    if (sampler->strategy->tune) {
        result->tuning_s = runner->tuning_s;
        sampler->job.settings.plan = result->plan;
        sampler->job.settings.threads = result->threads;
    }
}

static void keep_round(Sampler *sampler, const Runner *runner, size_t taken) {
    Result *result = sampler->result;
    sampler->runs_a_round = taken;
    sampler->setup_s[result->rounds] = runner->allocation_s + runner->first_touch_s;
    sampler->first_touch_s[result->rounds] = runner->first_touch_s;
    result->sample_count += taken;
    result->rounds++;
    result->first_touch_s = median_of(sampler->first_touch_s, result->rounds);
    result->setup_s = median_of(sampler->setup_s, result->rounds) +
                      (sampler->strategy->tune ? result->tuning_s : 0);
}

bool sampler_take_round(Sampler *sampler, Error *error) {
    Result *result = sampler->result;
    bool first = result->rounds == 0;
    if (first) {
        size_t capacity = max_size(sampler->request->sampling.repeats, MOST_SAMPLES);
        result->samples_s = arena_allocate(sampler->memory, capacity, sizeof(double));
    }
    if (!result->samples_s) {
        return FAIL_NO_MEMORY(error);
    }
    if (!may_go_on(sampler, error)) {
        return false;
    }
    Runner runner;
    size_t taken = 0;
    bool ok = runner_start(&runner, &sampler->job, sampler->strategy, sampler->info->name, error);
    if (ok && first) {
        keep_choices(sampler, &runner);
    }
    ok = ok && take_samples(sampler, &runner, &taken, error);
    if (ok && first && (sampler->info->traits & SERIAL)) {
        take_phases(sampler, &runner, error);
    }
    runner_stop(&runner, error);
    if (error->kind == ERROR_NONE) {
        keep_round(sampler, &runner, taken);
    }
    return error->kind == ERROR_NONE;
}

bool sampler_take_trace(Sampler *sampler, Error *error) {
    if (!may_go_on(sampler, error)) {
        return false;
    }
    Runner runner;
    if (runner_start(&runner, &sampler->job, sampler->strategy, sampler->info->name, error)) {
        trace_run(&runner, (sampler->info->traits & SERIAL) != 0, sampler->reference,
                  sampler->memory, &sampler->result->trace, error);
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
    Plan plan = sampler->result->plan;
    *sampler->result =
        result_unmeasured(sampler->info->name, status, arena_string(sampler->memory, cause->text));
    sampler->result->plan = plan;
}
