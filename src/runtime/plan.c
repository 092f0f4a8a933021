#include "runtime/plan.h"

#include "runtime/catalogue.h"
#include "runtime/planner.h"

// The spare is seldom used, so it is kept small.
enum { SPARE_THREADS = 4 };

// Having no room for a spare is no error until it is needed.
static bool open_spare(Plan *plan, const Job *job, Error *error) {
    Job rest = *job;
    size_t taken = strategy_needs(plan->main.strategy, job, &plan->main.tuning).device_bytes;
    rest.settings.device_memory =
        max_size(1, job_device_budget(job) - min_size(taken, job_device_budget(job)));
    rest.settings.tuning = (Tuning){.threads = min_size(SPARE_THREADS, job_threads(job))};
    Choice choice;
    Error why = {0};
    if ((choose_without_trials(strategy_table[STRATEGY_STREAMS_STAGED], &rest, &choice,
                               &(Error){0}) ||
         choose_without_trials(strategy_table[STRATEGY_EXPLICIT], &rest, &choice, &why)) &&
        instance_create(&plan->spare, choice.strategy, &rest, &choice.tuning, &why)) {
        return true;
    }
    instance_destroy(&plan->spare, &why);
    return why.kind == ERROR_UNAVAILABLE || error_pass_on(error, &why);
}

bool plan_open(Plan *plan, const Job *job, const Choice *chosen, bool with_spare, Error *error) {
    *plan = (Plan){.last = &plan->main};
    return instance_create(&plan->main, chosen->strategy, job, &chosen->tuning, error) &&
           (!with_spare || chosen->strategy->takes_any_memory || open_spare(plan, job, error));
}

void plan_close(Plan *plan, Error *error) {
    instance_destroy(&plan->spare, error);
    instance_destroy(&plan->main, error);
}

// A strategy that migrates pages uses the constants where they are, so their kind counts too.
static bool suits(const Instance *instance, const Buffers *buffers) {
    const StrategyInfo *info = info_of(instance->strategy);
    MemoryKind wanted = info->pins_in_place ? PINNED_MEMORY : info->memory;
    bool suitable = buffers->kinds == 1U << wanted;
    for (size_t i = 0; info->migrates && i < buffers->host.shape->inputs; i++) {
        suitable &= buffers->kind[i] == wanted;
    }
    return suitable || instance->strategy->takes_any_memory;
}

static bool classify(const Plan *plan, const Arrays *host, Buffers *buffers, Error *error) {
    return buffers_check(host, error) && buffers_classify(&plan->main.job, host, buffers, error);
}

bool plan_bind(Plan *plan, const Arrays *host, Error *error) {
    // Bad arrays leave the old binding as it is.
    Buffers buffers;
    if (host && !classify(plan, host, &buffers, error)) {
        return false;
    }
    plan->bound.host.shape = NULL;
    if (!instance_bind(&plan->main, NULL, error) ||
        (plan->spare.strategy && !instance_bind(&plan->spare, NULL, error))) {
        return false;
    }
    if (!host) {
        return true;
    }
    Error why = {0};
    if (!classify(plan, host, &buffers, error)) { // Again, as unbinding may have unpinned them.
        return false;
    }
    if (info_of(plan->main.strategy)->pins_in_place || suits(&plan->main, &buffers)) {
        instance_bind(&plan->main, &buffers, &why);
    }
    if (why.kind != ERROR_NONE && (why.kind != ERROR_UNAVAILABLE || !plan->spare.strategy)) {
        return error_pass_on(error, &why);
    }
    Buffers bound;
    if (!plan_admit(plan, host, &bound, error) ||
        !(suits(&plan->main, &bound) || instance_bind(&plan->spare, &bound, error))) {
        return false;
    }
    plan->bound = bound;
    return true;
}

bool plan_admit(const Plan *plan, const Arrays *host, Buffers *buffers, Error *error) {
    // Asking CUDA would take longer than a small job takes on the CPU.
    if (info_of(plan->main.strategy)->processor == ON_CPU && same_arrays(host, &plan->bound.host) &&
        host->count > 0) {
        buffers->host = *host;
        buffers->kinds = plan->bound.kinds;
        return true;
    }
    if (host->count == 0) {
        *buffers = (Buffers){.host = *host};
        bool reduces = host->shape->roles & ROLE_REDUCTION;
        return !reduces || FAIL(error, ERROR_USAGE,
                                "the count is 0, and a reduction needs at least one element");
    }
    return classify(plan, host, buffers, error) &&
           (plan->spare.strategy || suits(&plan->main, buffers) ||
            FAIL(error, ERROR_USAGE,
                 "%s cannot use these buffers, which are %s memory, and there was no room for a "
                 "second route",
                 info_of(plan->main.strategy)->name, memory_names[buffers_kind(buffers)]));
}

bool plan_run(Plan *plan, const Buffers *buffers, Error *error) {
    if (buffers->host.count == 0) {
        return true;
    }
    plan->last = suits(&plan->main, buffers) ? &plan->main : &plan->spare;
    return instance_execute(plan->last, buffers, error);
}

bool plan_can_start(const Plan *plan, const Buffers *buffers) {
    return plan->main.strategy->start && buffers->host.count > 0 && suits(&plan->main, buffers);
}

bool plan_execute(Plan *plan, const Arrays *host, Error *error) {
    Buffers buffers;
    return plan_admit(plan, host, &buffers, error) && plan_run(plan, &buffers, error);
}
