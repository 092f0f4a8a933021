#include "plan/frame.h"

#include "plan/catalogue.h"
#include "plan/planner.h"
#include "platform/gpu_clock.h"

// The spare is seldom used, so it is kept small.
enum { SPARE_THREADS = 4 };

// Having no room for a spare is no error until it is needed.
static bool open_spare(Frame *frame, const Job *job, Error *error) {
    Job rest = *job;
    size_t taken = strategy_needs(frame->main.strategy, job, &frame->main.tuning).device_bytes;
    rest.settings.device_memory =
        max_size(1, job_device_budget(job) - min_size(taken, job_device_budget(job)));
    rest.settings.tuning = (Tuning){.threads = min_size(SPARE_THREADS, job_threads(job))};
    Choice choice;
    Error why = {0};
    if ((choose_without_trials(strategy_table[STRATEGY_STREAMS_STAGED], &rest, &choice,
                               &(Error){0}) ||
         choose_without_trials(strategy_table[STRATEGY_EXPLICIT], &rest, &choice, &why)) &&
        instance_create(&frame->spare, choice.strategy, &rest, &choice.tuning, &why)) {
        return true;
    }
    instance_destroy(&frame->spare, &why);
    return why.kind == ERROR_UNAVAILABLE || error_pass_on(error, &why);
}

bool frame_open(Frame *frame, const Job *job, const Choice *chosen, bool with_spare, Error *error) {
    *frame = (Frame){.last = &frame->main};
    return instance_create(&frame->main, chosen->strategy, job, &chosen->tuning, error) &&
           (!with_spare || chosen->strategy->takes_any_memory || open_spare(frame, job, error));
}

bool frame_allow_fallback(Frame *frame, double gpu_element_s, Error *error) {
    if (gpu_element_s == 0 || frame->main.tuning.threads <= 1) {
        return true;
    }
    bool ok = frame->spare.strategy || open_spare(frame, &frame->main.job, error);
    frame->fallback = (Fallback){gpu_element_s, frame->main.job.workload.elements};
    return ok;
}

void frame_close(Frame *frame, Error *error) {
    instance_destroy(&frame->spare, error);
    instance_destroy(&frame->main, error);
}

// A strategy that migrates pages uses the constants where they are, so their kind counts too.
static bool suits(const Instance *instance, const Execution *execution) {
    const StrategyInfo *info = info_of(instance->strategy);
    MemoryKind wanted = info->pins_in_place ? PINNED_MEMORY : info->memory;
    bool suitable = execution->kinds == 1U << wanted;
    for (size_t i = 0; info->migrates && i < execution->host.shape->inputs; i++) {
        suitable &= execution->kind[i] == wanted;
    }
    return suitable || instance->strategy->takes_any_memory;
}

static bool classify(const Frame *frame, const Arrays *host, Execution *execution, Error *error) {
    return arrays_check(host, error) &&
           execution_classify(&frame->main.job, host, execution, error);
}

bool frame_bind(Frame *frame, const Arrays *host, Error *error) {
    // Bad arrays leave the old binding as it is.
    Execution execution;
    if (host && !classify(frame, host, &execution, error)) {
        return false;
    }
    frame->bound.host.shape = NULL;
    if (!instance_bind(&frame->main, NULL, error) ||
        (frame->spare.strategy && !instance_bind(&frame->spare, NULL, error))) {
        return false;
    }
    if (!host) {
        return true;
    }
    Error why = {0};
    if (!classify(frame, host, &execution, error)) { // Again, as unbinding may have unpinned them.
        return false;
    }
    if (info_of(frame->main.strategy)->pins_in_place || suits(&frame->main, &execution)) {
        instance_bind(&frame->main, &execution, &why);
    }
    if (why.kind != ERROR_NONE && (why.kind != ERROR_UNAVAILABLE || !frame->spare.strategy)) {
        return error_pass_on(error, &why);
    }
    Execution bound;
    if (!frame_admit(frame, host, 0, &bound, error)) {
        return false;
    }
    if (!suits(&frame->main, &bound) && !instance_bind(&frame->spare, &bound, error)) {
        return false;
    }
    frame->bound = bound;
    return true;
}

bool frame_admit(const Frame *frame, const Arrays *host, uint64_t constants, Execution *execution,
                 Error *error) {
    // Asking CUDA would take longer than a small job takes on the CPU.
    if (info_of(frame->main.strategy)->processor == ON_CPU && !frame->spare.strategy &&
        same_arrays(host, &frame->bound.host, EVERY_ROLE) && host->count > 0) {
        execution->host = *host;
        execution->kinds = frame->bound.kinds;
        return true;
    }
    if (host->count == 0) {
        *execution = (Execution){.host = *host};
        bool reduces = host->shape->roles & ROLE_REDUCTION;
        return !reduces || FAIL(error, ERROR_USAGE,
                                "the count is 0, and a reduction needs at least one element");
    }
    if (!classify(frame, host, execution, error)) {
        return false;
    }
    execution->constants = constants;
    return frame->spare.strategy || suits(&frame->main, execution) ||
           FAIL(error, ERROR_USAGE,
                "%s cannot use these buffers, which are %s memory, and there was no room for a "
                "second route",
                info_of(frame->main.strategy)->name, memory_names[execution_memory(execution)]);
}

// A plan on the CPU has not made its GPU current.
static bool run_or_fall_back(Frame *frame, const Execution *execution, Error *error) {
    bool on_gpu = fallback_is_on(&frame->fallback);
    int previous = -1;
    int64_t start = gpu_clock_now();
    frame->last = on_gpu ? &frame->spare : &frame->main;
    bool ok = gpu_enter(on_gpu ? frame->spare.job.gpu : NULL, &previous, error) &&
              instance_execute(frame->last, execution, error);
    gpu_leave(previous, error);
    fallback_note(&frame->fallback, execution->host.count, gpu_seconds_since(start));
    return ok && error->kind == ERROR_NONE;
}

bool frame_run(Frame *frame, const Execution *execution, Error *error) {
    if (execution->host.count == 0) {
        return true;
    }
    if (frame->fallback.gpu_element_s > 0 && frame->spare.strategy &&
        suits(&frame->main, execution)) {
        return run_or_fall_back(frame, execution, error);
    }
    frame->last = suits(&frame->main, execution) ? &frame->main : &frame->spare;
    return instance_execute(frame->last, execution, error);
}

bool frame_can_start(const Frame *frame, const Execution *execution) {
    return frame->main.strategy->start && execution->host.count > 0 &&
           suits(&frame->main, execution);
}
