#include "engine/trials.h"

#include "base/clock.h"
#include "base/median.h"
#include "host/system.h"

#include <math.h>

// Beyond this the best tuning changes only in its number of chunks.
#define LARGEST_TRIAL (768 * MIB)
// Copies feel data that is still in the CPU's caches, so up to here each run gets fresh inputs.
#define CACHES_MATTER (256 * MIB)
#define TRIAL_S (gpu_is_simulated ? 3e-4 : 3e-3)
#define PLAIN_PACE_S 4e-3
enum { MOST_RUNS = 15, MOST_FRAMES = 3, TURNS_OF_FRAMES = 4 };

bool trials_open(Trials *trials, const Job *job, Allocate allocate, const Arrays *sample,
                 Error *error) {
    *trials = (Trials){.job = *job, .filling = {.seed = 1, .sample = sample}};
    size_t available = system_available_memory("");
    size_t step = job_granule(job, job->workload.elements, 1);
    size_t room = min_size(LARGEST_TRIAL, available / 4) / shape_bytes(job->shape, CUT, 1);
    if (room < job->workload.elements) {
        trials->job.workload.elements = max_size(step, room / step * step);
    }
    job = &trials->job;
    int64_t start = clock_now();
    if (!has_room(shape_bytes(job->shape, EVERY_ROLE, job->workload.elements), available / 2,
                  "host", "trials may take", error) ||
        !arrays_allocate(&trials->scratch, job, EVERY_ROLE, allocate, error)) {
        return false;
    }
    trials->allocation_s = seconds_since(start);
    fill_constants(job, &trials->scratch.arrays, &trials->filling);
    fill_arrays(job, &trials->scratch.arrays, &trials->filling);
    bool ok = execution_classify(job, &trials->scratch.arrays, &trials->buffers, error);
    trials->buffers.constants.bound = true;
    return ok;
}

void trials_close(Trials *trials, Error *error) {
    arrays_free(&trials->scratch, error);
}

static bool time_once(Trials *trials, Instance *instance, size_t count, double *seconds,
                      Error *error) {
    const Job *job = &trials->job;
    Execution part = trials->buffers;
    part.host.count = part.host.total = part.mapped.count = part.mapped.total = count;
    // An in-place kernel might not survive its own output.
    if (job_bytes(job) <= CACHES_MATTER || (job->shape->roles & ROLE_IN_PLACE)) {
        fill_arrays(job, &part.host, &trials->filling);
    }
    int64_t start = clock_now();
    bool ok = job_may_go_on(job, error) && instance_execute(instance, &part, error);
    *seconds = seconds_since(start);
    if (info_of(instance->strategy)->processor ==
        ON_CPU) { // Each frame has its share of the cores.
        *seconds /= (double)max_size(1, job->workload.in_flight);
    }
    return ok;
}

static bool start(Trials *trials, const Choice *choice, Instance *instance, Error *error) {
    return strategy_check(choice->strategy, &trials->job, &choice->tuning, error) &&
           instance_create(instance, choice->strategy, &trials->job, &choice->tuning, error) &&
           (!trials->job.binds || instance_bind(instance, &trials->buffers, error));
}

// New streams are slow at first, which a short run would show; so short runs are repeated.
static bool time_median(Trials *trials, Instance *instance, double *seconds, Error *error) {
    double samples[MOST_RUNS];
    size_t taken = 0;
    size_t elements = trials->job.workload.elements;
    bool ok = time_once(trials, instance, elements, seconds, error);
    bool again =
        *seconds < TRIAL_S || (!trials->warm && *seconds < 0.1); // The first also loads the kernel.
    trials->warm = true;
    for (int64_t begun = clock_now(); ok && again;) {
        ok = time_once(trials, instance, elements, &samples[taken++], error);
        again = taken < MOST_RUNS && seconds_since(begun) < TRIAL_S;
    }
    *seconds = taken ? median_of(samples, taken) : *seconds;
    return ok;
}

// What suits frames that overlap each other does not show on one. They all share the scratch
// arrays.
static bool time_frames(Trials *trials, const Choice *choice, double *seconds, Error *error) {
    Instance frames[MOST_FRAMES] = {0};
    size_t depth = min_size(MOST_FRAMES, trials->job.workload.in_flight);
    size_t runs = TURNS_OF_FRAMES * depth;
    bool ok = true;
    for (size_t i = 0; ok && i < depth; i++) {
        ok = start(trials, choice, &frames[i], error) &&
             instance_execute(&frames[i], &trials->buffers, error);
    }
    int64_t begun = clock_now();
    for (size_t i = 0; ok && i < runs + depth; i++) {
        ok = (i < depth || instance_finish(&frames[i % depth], &trials->buffers, error)) &&
             (i >= runs || instance_start(&frames[i % depth], &trials->buffers, error));
    }
    *seconds = seconds_since(begun) / (double)runs;
    for (size_t i = 0; i < depth; i++) {
        instance_destroy(&frames[i], error);
    }
    return error->kind == ERROR_NONE;
}

bool trials_time(void *trials, const Choice *choice, double *seconds, Error *error) {
    const Job *job = &((const Trials *)trials)->job;
    if (job->workload.in_flight > 1 && choice->strategy->start && job_bytes(job) <= CACHES_MATTER &&
        !(job->shape->roles & ROLE_IN_PLACE)) {
        return time_frames(trials, choice, seconds, error);
    }
    Instance instance = {0};
    bool ok =
        start(trials, choice, &instance, error) && time_median(trials, &instance, seconds, error);
    instance_destroy(&instance, error);
    return ok && error->kind == ERROR_NONE;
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
        if (ok && *seconds > PLAIN_PACE_S) { // Twice, as the machine may only have been busy.
            ok = time_once(trials, &instance, count, &again_s, error);
        }
        if (again_s > PLAIN_PACE_S) {
            *seconds = fmin(*seconds, again_s) * (double)elements / (double)count;
            break;
        }
    }
    ok = ok && (count < elements || time_median(trials, &instance, seconds, error));
    instance_destroy(&instance, error);
    return ok && error->kind == ERROR_NONE;
}

bool trials_tune(Trials *trials, const Strategy *strategy, double budget_s, Tuning *tuning,
                 double *seconds, Error *error) {
    Shortlist list = shortlist_of(strategy, &trials->job);
    Choice winner = list.choices[0];
    bool ok = strategy->tune ? strategy->tune(trials, budget_s, &winner.tuning, seconds, error)
                             : race(&list, trials_time, trials, budget_s, &winner, seconds, error);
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
