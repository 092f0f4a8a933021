// hybrid: the GPU takes the leading elements by way of `streams`, and the host function takes the
// rest at the same time. It is the one way to beat the link, as the CPU's part never crosses it.
#include "baselines/baselines.h"

#include "engine/host_work.h"
#include "engine/job.h"
#include "engine/trials.h"
#include "streams/streams.h"

#include <math.h>
typedef struct {
    Instance gpu;
    HostWork cpu;
    // Of the execution under way:
    Execution gpu_part;

    Error *error;
} Hybrid;

static bool check(const Job *job, Error *error) {
    return job_has_host_function(job, error) && job_can_be_cut(job, error);
}

size_t hybrid_gpu_elements(const Job *job, const Tuning *tuning, size_t count) {
    size_t granule = job_granule(job, count, 64);
    double share = (double)tuning->gpu_share / (double)WHOLE_SHARE;
    return min_size(count, round_up((size_t)ceil((double)count * share), granule));
}

static Choice gpu_side(const Job *job, const Tuning *tuning, Job *part) {
    *part = *job;
    part->workload.elements = hybrid_gpu_elements(job, tuning, job->workload.elements);
    part->settings.tuning = (Tuning){.graph = GRAPH_OFF};
    return shortlist_of(&streams_strategy, part).choices[0];
}

static Tuning fit(const Job *job, Tuning tuning) {
    tuning.threads = tuning.threads ? tuning.threads : job->threads;
    tuning.gpu_share = tuning.gpu_share ? tuning.gpu_share : WHOLE_SHARE / 2;
    return tuning;
}

static Needs needs(const Job *job, const Tuning *tuning) {
    Job part;
    Choice choice = gpu_side(job, tuning, &part);
    return strategy_needs(choice.strategy, &part, &choice.tuning);
}

static void add_share(Shortlist *list, const Job *job, double share) {
    shortlist_add(list, job,
                  (Tuning){.gpu_share = (size_t)fmax(1, round(fmin(1, share) * 1000) *
                                                            (WHOLE_SHARE / 1000.0))});
}

// Each side's pace alone gives a first share. The two slow each other in host memory, so its
// neighbours are tried too, and so is leaving all to the faster side.
static bool tune(Trials *trials, double budget_s, Tuning *tuning, double *seconds, Error *error) {
    const Job *job = &trials->job;
    Shortlist list = {.strategy = &hybrid_strategy};
    Choice best = {&hybrid_strategy, *tuning};
    if (job->settings.tuning.gpu_share) {
        return trials_time(trials, &best, seconds, error);
    }
    Choice gpu_alone = {&hybrid_strategy,
                        fit(job, (Tuning){.threads = tuning->threads, .gpu_share = WHOLE_SHARE})};
    Choice cpu_alone = {&cpu_strategy, strategy_fit(&cpu_strategy, job, (Tuning){0})};
    double gpu_s = 0;
    double cpu_s = 0;
    if (!trials_time(trials, &gpu_alone, &gpu_s, error) ||
        !trials_estimate(trials, &cpu_alone, &cpu_s, error)) {
        return false;
    }
    static const double leanings[] = {1, 1.25, 0.8, 1.6, 0.5};
    for (size_t i = 0; i < COUNT_OF(leanings); i++) {
        add_share(&list, job, leanings[i] * cpu_s / (leanings[i] * cpu_s + gpu_s));
    }
    add_share(&list, job, gpu_s < cpu_s ? 1 : 0);
    *seconds = INFINITY;
    bool ok =
        list.count == 0 || trials_pick(trials, &list, budget_s - gpu_s, &best, seconds, error);
    *tuning = gpu_s < *seconds ? gpu_alone.tuning : best.tuning;
    *seconds = fmin(*seconds, gpu_s);
    return ok;
}

static bool create(Instance *self, Error *error) {
    Hybrid *state = self->state;
    Job part;
    Choice choice = gpu_side(&self->job, &self->tuning, &part);
    return instance_create(&state->gpu, choice.strategy, &part, &choice.tuning, error) &&
           host_work_create(&state->cpu, &self->job, self->tuning.threads, error);
}

static bool bind(Instance *self, const Execution *execution, Error *error) {
    return instance_bind(&((Hybrid *)self->state)->gpu, execution, error);
}

// Worker 0 is the calling thread, whose current device is the job's.
static void work(void *context, size_t worker, size_t workers) {

    Hybrid *state = context;
    if (worker == 0) {
        streams_start(&state->gpu, &state->gpu_part, state->error);
    }
    host_work_do(&state->cpu, worker, workers);
}

static bool execute(Instance *self, const Execution *execution, Error *error) {
    const Job *job = &self->job;
    const Arrays *host = &execution->host;
    Hybrid *state = self->state;
    size_t on_gpu = min_size(hybrid_gpu_elements(job, &self->tuning, host->count),
                             state->gpu.job.workload.elements);
    size_t on_cpu = host->count - on_gpu;
    size_t workers = on_cpu > 0 ? job_threads_now(job, self->tuning.threads) : 1;

    state->gpu_part = *execution;
    state->gpu_part.host.count = state->gpu_part.mapped.count = on_gpu;
    Arrays cpu_part = arrays_part(host, on_gpu, on_cpu);
    host_work_assign(&state->cpu, &cpu_part, 0, workload_launches(&job->workload));
    state->error = error;
    host_work_begin(&state->cpu, host);
    if (queues_load(&state->gpu.queues, execution, error)) {
        pool_run(workers, work, state);
    }
    if (!queues_wait(&state->gpu.queues, error) || error->kind != ERROR_NONE) {
        return false;
    }
    queues_combine(&state->gpu.queues, host);
    host_work_combine(&state->cpu, host);
    return job_may_go_on(job, error);
}

static bool reset(Instance *self, const Arrays *host, int poison, Error *error) {
    Instance *gpu = &((Hybrid *)self->state)->gpu;
    return gpu->strategy->reset(gpu, host, poison, error);
}

static void destroy(Instance *self, Error *error) {
    Hybrid *state = self->state;
    host_work_destroy(&state->cpu, error);
    instance_destroy(&state->gpu, error);
}

const Strategy hybrid_strategy = {
    .id = STRATEGY_HYBRID,
    .state_size = sizeof(Hybrid),
    .allocate = allocate_pinned,
    .check = check,
    .fit = fit,
    .needs = needs,
    .tune = tune,
    .create = create,
    .bind = bind,
    .execute = execute,
    .reset = reset,
    .destroy = destroy,
};
