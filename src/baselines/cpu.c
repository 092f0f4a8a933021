// cpu: the pipeline's host function on all the allowed cores. Is the GPU worth the trip?
#include "baselines/baselines.h"

#include "base/thresholds.h"
#include "engine/host_work.h"
#include "engine/job.h"
#include "engine/trials.h"

static bool is_small(const Job *job) {
    return threads_for_bytes(job->threads, job_bytes(job)) == 1;
}

static Tuning fit(const Job *job, Tuning tuning) {
    size_t threads = tuning.threads ? tuning.threads : job->threads;
    tuning.threads =
        job->shape->uncut ? 1 : min_size(threads, job->workload.elements / job->shape->multiple);
    return tuning;
}

// Waking the other cores takes microseconds, which is more than a small job has to share out.
static void propose(const Job *job, Shortlist *list) {
    if (is_small(job)) {
        shortlist_add(list, job, (Tuning){.threads = 1});
    }
    shortlist_add(list, job, (Tuning){0});
}

static bool tune(Trials *trials, double budget_s, Tuning *tuning, double *seconds, Error *error) {
    Shortlist list = shortlist_of(&cpu_strategy, &trials->job);
    Choice best = list.choices[list.count - 1];
    bool ok = trials_estimate(trials, &best, seconds, error) &&
              (list.count == 1 || *seconds > WAKING_SHOWS_S ||
               trials_pick(trials, &list, budget_s, &best, seconds, error));
    *tuning = best.tuning;
    return ok;
}

static bool create(Instance *self, Error *error) {
    return host_work_create(self->state, &self->job, self->tuning.threads, error);
}

typedef struct {
    Instance *self;
    const Arrays *host;
} Computing;

static bool compute(void *context, size_t from, size_t to, Error *error) {
    const Computing *computing = context;
    Instance *self = computing->self;
    host_work_assign(self->state, computing->host, from, to);
    pool_run(job_threads_now(&self->job, self->tuning.threads), host_work_do, self->state);
    return job_may_go_on(&self->job, error);
}

static bool execute(Instance *self, const Execution *execution, Error *error) {
    const Arrays *host = &execution->host;
    host_work_begin(self->state, host);
    if (!job_take_turns(&self->job, host, (Turns){compute, NULL, &(Computing){self, host}},
                        error)) {
        return false;
    }
    reductions_start(host);
    host_work_combine(self->state, host);
    return true;
}

static void destroy(Instance *self, Error *error) {
    host_work_destroy(self->state, error);
}

const Strategy cpu_strategy = {
    .id = STRATEGY_CPU,
    .state_size = sizeof(HostWork),
    .allocate = allocate_pageable,
    .takes_any_memory = true,
    .check = job_has_host_function,
    .fit = fit,
    .propose = propose,
    .tune = tune,
    .create = create,
    .execute = execute,
    .destroy = destroy,
};
