// cpu: the pipeline's host function on all the allowed cores. Is the GPU worth the trip?
#include "pipeline/strategy.h"

#include "base/clock.h"

#include <math.h>

static bool check(const Job *job, Needs *needs, Error *error) {
    (void)needs;
    return job->pipeline->expect ||
           FAIL(error, ERROR_UNAVAILABLE, "the pipeline has no host function (expect)");
}

static bool setup(Instance *self, Error *error) {
    const Job *job = self->job;
    self->threads = job_threads(job);
    return storage_allocate(&self->host, job, PAGEABLE_MEMORY, job->workload.elements, error);
}

static void compute_share(void *context, size_t worker, size_t workers) {
    const Instance *self = context;
    const Job *job = self->job;
    Share share = share_of(job->workload.elements, worker, workers);
    Arrays part = arrays_from(&self->host.arrays, share.first);
    memstrat_range range = job_range(job, &part, share.first, share.count);
    for (size_t pass = 0; share.count > 0 && pass < job->workload.passes; pass++) {
        job->pipeline->expect(&range);
    }
}

static bool run(Instance *self, Error *error) {
    (void)error;
    team_run(self->job->team, self->threads, compute_share, self);
    return true;
}

static double best_time(Instance *self, size_t threads) {
    double best_s = INFINITY;
    for (int trial = 0; trial < 3; trial++) {
        int64_t start = clock_now();
        team_run(self->job->team, threads, compute_share, self);
        best_s = fmin(best_s, seconds_since(start));
    }
    return best_s;
}

// Waking the other cores takes microseconds, which is more than a small job has to share out.
static bool tune(Instance *self, Error *error) {
    (void)error;
    const Job *job = self->job;
    bool small = team_workers_for(job->team, job_bytes(job)) == 1;
    if (small && !job->settings.threads && best_time(self, 1) <= best_time(self, self->threads)) {
        self->threads = 1;
    }
    return true;
}

const Strategy cpu_strategy = {.check = check, .setup = setup, .tune = tune, .run = run};
