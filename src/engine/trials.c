#include "engine/trials.h"

#include "base/log.h"
#include "base/median.h"
#include "base/thresholds.h"
#include "platform/gpu_clock.h"
#include "platform/system.h"

#include <math.h>

Label trials_seconds_label(double seconds) {
    return label_of("%s%s", format_seconds(seconds).text, gpu_is_simulated ? " (SIMULATED)" : "");
}

bool trials_open(Trials *trials, const Job *job, Allocate allocate, const Arrays *sample,
                 Error *error) {
    *trials = (Trials){.job = *job, .filling = {.seed = 1, .sample = sample}};
    size_t available = system_available_memory("");
    size_t step = job_granule(job, job->workload.elements, 1);
    size_t room = job->shape->uncut
                      ? SIZE_MAX
                      : min_size(MAX_TRIAL, available / 4) / shape_bytes(job->shape, CUT, 1);
    if (room < job->workload.elements) {
        trials->job.workload.elements = max_size(step, room / step * step);
    }
    job = &trials->job;
    int64_t start = gpu_clock_now();
    if (!has_room(shape_bytes(job->shape, EVERY_ROLE, job->workload.elements), available / 2,
                  "host", "trials may take", error) ||
        !arrays_allocate(&trials->scratch, job, EVERY_ROLE, allocate, error)) {
        return false;
    }
    trials->allocation_s = gpu_seconds_since(start);
    fill_constants(job, &trials->scratch.arrays, &trials->filling);
    fill_arrays(job, &trials->scratch.arrays, &trials->filling);
    bool ok = execution_classify(job, &trials->scratch.arrays, &trials->execution, error);
    trials->execution.constants = 1; // They stay as they are.
    return ok;
}

void trials_close(Trials *trials, Error *error) {
    arrays_free(&trials->scratch, error);
}

// What each of a strategy's host threads goes through, in staging or in the host function.
static double host_bytes_a_thread(const Instance *instance, size_t count) {
    const Job *job = &instance->job;
    const Tuning *tuning = &instance->tuning;
    size_t visits = info_of(instance->strategy)->processor == ON_GPU
                        ? 1
                        : workload_launches(&job->workload) * (1 + job->workload.work);
    double bytes = (double)shape_bytes(job->shape, CUT, count) * (double)visits *
                   (1 - (double)tuning->gpu_share / (double)WHOLE_SHARE);
    return tuning->threads ? bytes / (double)tuning->threads : 0;
}

static bool time_once(Trials *trials, Instance *instance, size_t count, double *seconds,
                      Error *error) {
    const Job *job = &trials->job;
    Execution part = trials->execution;
    part.host.count = part.host.total = part.mapped.count = part.mapped.total = count;
    // An in-place kernel might not survive its own output.
    if (job_bytes(job) <= CACHES_MATTER || (job->shape->roles & ROLE_IN_PLACE)) {
        Job writer = *job;
        if (!job->is_benchmark && job_bytes(job) <= WRITTEN_BY_ONE_THREAD) {
            writer.threads = 1;
        }
        fill_arrays(&writer, &part.host, &trials->filling);
    }
    int64_t start = gpu_clock_now();
    gpu_clock_count_host_work(host_bytes_a_thread(instance, count));
    bool ok = job_may_go_on(job, error) && instance_execute(instance, &part, error);
    *seconds = gpu_seconds_since(start);
    // Each frame has its share of the cores.
    if (info_of(instance->strategy)->processor == ON_CPU) {
        *seconds /= (double)max_size(1, job->workload.in_flight);
    }
    return ok;
}

static bool start(Trials *trials, const Choice *choice, Instance *instance, Error *error) {
    return strategy_check(choice->strategy, &trials->job, &choice->tuning, error) &&
           instance_create(instance, choice->strategy, &trials->job, &choice->tuning, error) &&
           (!trials->job.binds || instance_bind(instance, &trials->execution, error));
}

static bool time_median(Trials *trials, Instance *instance, double *seconds, Error *error) {
    double samples[MAX_TRIAL_RUNS];
    size_t taken = 0;
    size_t elements = trials->job.workload.elements;
    bool ok = time_once(trials, instance, elements, seconds, error);
    bool again = *seconds < gpu_time_limit(TRIAL_S) ||
                 (!trials->warm && *seconds < gpu_time_limit(LOADING_SHOWS_S));
    trials->warm = true;
    for (int64_t begun = gpu_clock_now(); ok && again;) {
        ok = time_once(trials, instance, elements, &samples[taken++], error);
        again = taken < MAX_TRIAL_RUNS && gpu_seconds_since(begun) < gpu_time_limit(TRIAL_S);
    }
    *seconds = taken ? median_of(samples, taken) : *seconds;
    return ok;
}

// What suits frames that overlap each other does not show on one. They all share the scratch
// arrays.
static void time_frames(Trials *trials, const Choice *choice, double *seconds, Error *error) {
    Instance frames[MAX_TRIAL_FRAMES] = {0};
    size_t depth = min_size(MAX_TRIAL_FRAMES, trials->job.workload.in_flight);
    size_t runs = TURNS_OF_FRAMES * depth;
    bool ok = true;
    for (size_t i = 0; ok && i < depth; i++) {
        ok = start(trials, choice, &frames[i], error) &&
             instance_execute(&frames[i], &trials->execution, error);
    }
    int64_t begun = gpu_clock_now();
    for (size_t i = 0; ok && i < runs + depth; i++) {
        ok = (i < depth || instance_finish(&frames[i % depth], &trials->execution, error)) &&
             (i >= runs || instance_start(&frames[i % depth], &trials->execution, error));
    }
    *seconds = gpu_seconds_since(begun) / (double)runs;
    for (size_t i = 0; i < depth; i++) {
        instance_destroy(&frames[i], error);
    }
}

static bool conclude_trial(const Choice *choice, const char *how, double seconds,
                           const Error *error) {
    if (error->kind == ERROR_NONE) {
        LOG_PLAN("%s %s: %s", how, choice_label(choice).text, trials_seconds_label(seconds).text);
    } else if (error->kind == ERROR_UNAVAILABLE) {
        LOG_PLAN("left out %s: the machine has no room or no support for it",
                 choice_label(choice).text);
    }
    return error->kind == ERROR_NONE;
}

bool trials_time(Trials *trials, const Choice *choice, double *seconds, Error *error) {
    const Job *job = &trials->job;
    if (job->workload.in_flight > 1 && choice->strategy->start && job_bytes(job) <= CACHES_MATTER &&
        !(job->shape->roles & ROLE_IN_PLACE)) {
        time_frames(trials, choice, seconds, error);
    } else {
        Instance instance = {0};
        if (start(trials, choice, &instance, error)) {
            time_median(trials, &instance, seconds, error);
        }
        instance_destroy(&instance, error);
    }
    return conclude_trial(choice, "tried", *seconds, error);
}

bool trials_estimate(Trials *trials, const Choice *choice, double *seconds, Error *error) {
    const Job *job = &trials->job;
    size_t elements = job->workload.elements;
    size_t count = job->shape->uncut ? elements
                                     : job->shape->multiple * job_threads(job) *
                                           divide_up(KIB, job->workload.element_bytes);
    Instance instance = {0};
    bool ok = start(trials, choice, &instance, error);
    for (; ok && count < elements; count *= 8) {
        double again_s = 0;
        ok = time_once(trials, &instance, count, seconds, error);
        if (ok && *seconds > gpu_time_limit(
                                 PLAIN_PACE_S)) { // Twice, as the machine may only have been busy.
            ok = time_once(trials, &instance, count, &again_s, error);
        }
        if (again_s > gpu_time_limit(PLAIN_PACE_S)) {
            *seconds = fmin(*seconds, again_s) * (double)elements / (double)count;
            break;
        }
    }
    ok = ok && (count < elements || time_median(trials, &instance, seconds, error));
    instance_destroy(&instance, error);
    return conclude_trial(choice, count < elements ? "estimated" : "tried", *seconds, error) && ok;
}

typedef struct {
    double seconds[MAX_TRIAL_ROUNDS];
    size_t count;
} Times;

// The lower median, so that neither one busy moment of the machine nor one lucky one decides.
static double add_time(Times *times, double seconds) {
    times->seconds[times->count++] = seconds;
    median_of(times->seconds, times->count); // Sorts them.
    return times->seconds[(times->count - 1) / 2];
}

// Choices take turns, so that all meet the same machine.
bool trials_pick(Trials *trials, const Shortlist *list, double budget_s, Choice *winner,
                 double *seconds, Error *error) {
    double best_s[MAX_CHOICES] = {0};
    Times past[MAX_CHOICES] = {0};
    size_t leader = 0;
    size_t tried = 0;
    int64_t begun = gpu_clock_now();
    size_t rounds = list->count > 1 ? MAX_TRIAL_ROUNDS : 1;
    for (size_t turn = 0; turn < rounds * list->count; turn++) {
        size_t index = turn % list->count;
        if (turn > 0 && isfinite(best_s[leader]) &&
            gpu_seconds_since(begun) + best_s[leader] > budget_s) {
            break;
        }
        if (index < tried &&
            !(isfinite(best_s[index]) && best_s[index] <= WORTH_ANOTHER_ROUND * best_s[leader])) {
            continue;
        }
        Error why = {0};
        double trial_s = 0;
        if (!trials_time(trials, &list->choices[index], &trial_s, &why)) {
            if (why.kind != ERROR_UNAVAILABLE) {
                return error_pass_on(error, &why);
            }
            trial_s = INFINITY;
        }
        best_s[index] = add_time(&past[index], trial_s);
        tried = max_size(tried, index + 1);
        leader = 0;
        for (size_t i = 1; i < tried; i++) {
            leader = best_s[i] < best_s[leader] * (leader == 0 ? CLEARLY_FASTER : 1) ? i : leader;
        }
    }
    for (size_t i = tried; i < list->count; i++) {
        LOG_PLAN("left out %s: the time for trials is spent", choice_label(&list->choices[i]).text);
    }
    *winner = list->choices[leader];
    *seconds = best_s[leader];
    return true;
}

bool trials_tune(Trials *trials, const Strategy *strategy, double budget_s, Tuning *tuning,
                 double *seconds, Error *error) {
    Shortlist list = shortlist_of(strategy, &trials->job);
    Choice winner = list.choices[0];
    bool ok = strategy->tune ? strategy->tune(trials, budget_s, &winner.tuning, seconds, error)
                             : trials_pick(trials, &list, budget_s, &winner, seconds, error);
    *tuning = winner.tuning;
    return ok;
}

// A chunk costs a fixed time and delays the end by its own, so their best number grows as the root.
Tuning trials_carry_over(const Trials *trials, const Job *job, const Choice *choice) {
    Tuning tuning = choice->tuning;
    double growth = sqrt((double)job->workload.elements / (double)trials->job.workload.elements);
    tuning.chunks = tuning.chunks > 1 ? (size_t)fmin(MAX_CHUNKS, (double)tuning.chunks * growth)
                                      : tuning.chunks;
    return strategy_fit(choice->strategy, job, tuning);
}
