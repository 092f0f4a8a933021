#include "measure/case.h"

#include "measure/limits.h"
#include "measure/sampler.h"
#include "measure/strategies.h"

typedef struct {
    const Request *request;
    Job job;
    Progress progress;
    Arena *memory;
    Case *one;
    Reference reference;
    Sampler samplers[STRATEGY_COUNT]; // One for each of the case's results.
    LimitSamples limits;
    Error limits_error;
} Measuring;

static void announce(Measuring *measuring, const char *strategy) {
    const Request *request = measuring->request;
    measuring->progress.strategy = strategy;
    if (request->on_progress) {
        request->on_progress(request->progress_context, &measuring->progress);
    }
}

static bool enlist(Measuring *measuring, Error *error) {
    Case *one = measuring->one;
    one->results = arena_allocate(measuring->memory, STRATEGY_COUNT, sizeof(Result));
    if (!one->results) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        if (!measuring->request->strategies[i]) {
            continue;
        }
        Result *result = &one->results[one->result_count];
        *result = result_unmeasured(strategy_catalogue[i].name, STATUS_OK, NULL);
        measuring->samplers[one->result_count++] = (Sampler){
            .request = measuring->request,
            .reference = &measuring->reference,
            .memory = measuring->memory,
            .info = &strategy_catalogue[i],
            .strategy = strategy_table[i],
            .job = measuring->job,
            .result = result,
        };
        if (strategy_catalogue[i].traits & NO_GPU) {
            measuring->samplers[one->result_count - 1].job.gpu = NULL;
        }
    }
    return true;
}

// Most errors end one strategy or the limits. These two end everything.
static bool survives(const Error *cause, const char *who, Error *error) {
    if (cause->kind == ERROR_STICKY) {
        return FAIL(error, ERROR_STICKY, "the CUDA context was lost in %s: %s", who, cause->text);
    }
    return cause->kind != ERROR_STOPPED || FAIL(error, ERROR_STOPPED, "%s", cause->text);
}

static bool take_limits(Measuring *measuring, Error *error) {
    if (!measuring->job.gpu || measuring->limits_error.kind != ERROR_NONE) {
        return true;
    }
    announce(measuring, NULL);
    limits_sample(&measuring->job, &measuring->request->sampling, &measuring->limits,
                  &measuring->limits_error);
    return survives(&measuring->limits_error, "measuring the floor", error);
}

static bool take_turns(Measuring *measuring, bool (*take)(Sampler *, Error *), unsigned left_out,
                       Error *error) {
    for (size_t i = 0; i < measuring->one->result_count; i++) {
        Sampler *sampler = &measuring->samplers[i];
        Error cause = {0};
        if (sampler->result->status != STATUS_OK || (sampler->info->traits & left_out)) {
            continue;
        }
        announce(measuring, sampler->info->name);
        if (!take(sampler, &cause)) {
            sampler_give_up(sampler, &cause);
        }
        if (!survives(&cause, sampler->info->name, error)) {
            return false;
        }
    }
    return true;
}

// Taking turns spreads each strategy's samples over the whole case, so that a slow spell of the
// machine or an unlucky allocation touches a part of them only. Tracing comes last, because a
// tracer that has been loaded can slow what follows.
static bool take_rounds(Measuring *measuring, Error *error) {
    Progress *progress = &measuring->progress;
    for (progress->round = 0; progress->round < progress->rounds; progress->round++) {
        if (!take_limits(measuring, error) ||
            !take_turns(measuring, sampler_take_round, 0, error)) {
            return false;
        }
    }
    progress->round--;
    return !measuring->request->trace || take_turns(measuring, sampler_take_trace, NO_GPU, error);
}

static void give_up_unmeasured(Measuring *measuring, const Error *cause) {
    for (size_t i = 0; i < measuring->one->result_count; i++) {
        const Result *result = measuring->samplers[i].result;
        if (result->status == STATUS_OK && result->sample_count == 0) {
            sampler_give_up(&measuring->samplers[i], cause);
        }
    }
}

static void keep_limits(Measuring *measuring) {
    const Error *cause = &measuring->limits_error;
    measuring->one->limits = limits_from(&measuring->limits);
    if (cause->kind != ERROR_NONE && cause->kind != ERROR_UNAVAILABLE) {
        measuring->one->limits.error = arena_string(measuring->memory, cause->text);
    }
}

bool measure_case(const Request *request, Job job, Progress progress, Arena *memory, Case *one,
                  Error *error) {
    job.workload = one->workload;
    job.settings = one->settings;
    progress.one = one;
    progress.rounds = sampling_rounds(&request->sampling);
    Measuring measuring = {
        .request = request, .job = job, .progress = progress, .memory = memory, .one = one};
    announce(&measuring, NULL);

    Error groundwork = {0};
    if (job.workload.balanced && balance_work(&job, &one->workload.work, &groundwork)) {
        measuring.job.workload = one->workload;
    }
    if (!enlist(&measuring, error)) {
        return false;
    }
    if (groundwork.kind == ERROR_NONE &&
        reference_build(&measuring.reference, &measuring.job, &groundwork)) {
        take_rounds(&measuring, error);
        give_up_unmeasured(&measuring,
                           &(Error){ERROR_UNAVAILABLE, "not run: the CUDA context was lost"});
    } else {
        give_up_unmeasured(&measuring, &groundwork);
        survives(&groundwork, "preparing the case", error);
    }
    reference_close(&measuring.reference);
    keep_limits(&measuring);
    return error->kind == ERROR_NONE;
}
