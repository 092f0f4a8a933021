// The public functions that use a plan.
#include "runtime/handle.h"

#include <string.h>

static _Thread_local char last_error[sizeof((Error *)0)->text];

const char *memstrat_last_error(void) {
    return last_error;
}

const char *memstrat_version(void) {
    return MEMSTRAT_VERSION;
}

memstrat_code conclude(const Error *error) {
    if (error->kind == ERROR_NONE) {
        return MEMSTRAT_SUCCESS;
    }
    memcpy(last_error, error->text, strlen(error->text) + 1);
    switch (error->kind) {
    case ERROR_USAGE:
        return MEMSTRAT_BAD_ARGUMENT;
    case ERROR_UNAVAILABLE:
        return MEMSTRAT_UNAVAILABLE;
    case ERROR_STICKY:
        return MEMSTRAT_CONTEXT_LOST;
    default:
        return MEMSTRAT_CALL_FAILED;
    }
}

bool arrays_from_lists(const memstrat_plan *plan, const void *const *inputs, void *const *outputs,
                       size_t count, Arrays *host, Error *error) {
    const Shape *shape = &plan->shape;
    if (!outputs || (!inputs && shape->inputs > 0)) {
        return FAIL(error, ERROR_USAGE, "the list of %s is NULL", outputs ? "inputs" : "outputs");
    }
    if (count > plan->job.workload.elements) {
        return FAIL(error, ERROR_USAGE, "the count is %zu, but the plan was made for at most %zu",
                    count, plan->job.workload.elements);
    }
    if (count % shape->multiple != 0) {
        return FAIL(error, ERROR_USAGE,
                    "the count is %zu, but the pipeline takes only multiples of %zu", count,
                    shape->multiple);
    }
    *host = (Arrays){.shape = shape, .count = count, .total = count};
    for (size_t i = 0; i < shape->count; i++) {
        host->data[i] = i < shape->inputs ? (char *)inputs[i] : outputs[i - shape->inputs];
    }
    return true;
}

// What every call does first and last. A plan that runs on the CPU alone leaves CUDA alone.
typedef struct {
    Error error;
    int previous_device;
} Call;

static bool call_begin(Call *call, const memstrat_plan *plan) {
    error_clear(&call->error);
    call->previous_device = -1;
    if (!plan) {
        return FAIL(&call->error, ERROR_USAGE, "the plan is NULL");
    }
    return info_of(plan->frames.carriers[0].plan.main.strategy)->processor == ON_CPU ||
           gpu_enter(plan->job.gpu, &call->previous_device, &call->error);
}

static memstrat_code call_end(Call *call) {
    gpu_leave(call->previous_device, &call->error);
    return conclude(&call->error);
}

memstrat_code memstrat_plan_execute(memstrat_plan *plan, const void *const *inputs,
                                    void *const *outputs, size_t count) {
    Call call;
    Arrays host;
    if (call_begin(&call, plan) &&
        arrays_from_lists(plan, inputs, outputs, count, &host, &call.error)) {
        Plan *first = &plan->frames.carriers[0].plan;
        frames_settle(&plan->frames);
        plan_execute(first, &host, &call.error);
        plan->last_strategy = info_of(first->last->strategy)->name;
    }
    return call_end(&call);
}

memstrat_code memstrat_plan_submit(memstrat_plan *plan, const void *const *inputs,
                                   void *const *outputs, size_t count, uint64_t *ticket) {
    Call call;
    Arrays host;
    if (call_begin(&call, plan) &&
        (ticket || FAIL(&call.error, ERROR_USAGE, "there is no place to put the ticket")) &&
        arrays_from_lists(plan, inputs, outputs, count, &host, &call.error)) {
        frames_submit(&plan->frames, &host, ticket, &call.error);
    }
    return call_end(&call);
}

memstrat_code memstrat_plan_wait(memstrat_plan *plan, uint64_t ticket) {
    Call call;
    if (call_begin(&call, plan) && frames_wait(&plan->frames, ticket, NULL, &call.error)) {
        const Carrier *carrier = &plan->frames.carriers[(ticket - 1) % plan->frames.count];
        if (carrier->ticket == ticket) {
            plan->last_strategy = info_of(carrier->plan.last->strategy)->name;
        }
    }
    return call_end(&call);
}

// The first plan holds the pins, so the others let go before it and take hold after it.
bool bind_all(memstrat_plan *plan, const Arrays *host, Error *error) {
    Frames *frames = &plan->frames;
    frames_settle(frames);
    bool ok = true;
    for (size_t i = 1; ok && i < frames->count; i++) {
        ok = plan_bind(&frames->carriers[i].plan, NULL, error);
    }
    for (size_t i = 0; ok && i < frames->count; i++) {
        ok = plan_bind(&frames->carriers[i].plan, host, error);
    }
    return ok;
}

memstrat_code memstrat_plan_bind(memstrat_plan *plan, const void *const *inputs,
                                 void *const *outputs) {
    Call call;
    Arrays host;
    bool unbinds = !inputs && !outputs;
    if (call_begin(&call, plan) &&
        (unbinds || arrays_from_lists(plan, inputs, outputs, plan->job.workload.elements, &host,
                                      &call.error))) {
        bind_all(plan, unbinds ? NULL : &host, &call.error);
    }
    return call_end(&call);
}

memstrat_code memstrat_plan_refresh(memstrat_plan *plan) {
    Call call;
    if (call_begin(&call, plan)) {
        Arrays bound = plan->frames.carriers[0].plan.bound.host;
        bind_all(plan, bound.shape ? &bound : NULL, &call.error);
    }
    return call_end(&call);
}

const char *memstrat_plan_strategy(const memstrat_plan *plan) {
    return plan ? plan->last_strategy : NULL;
}

const char *memstrat_plan_tuning(const memstrat_plan *plan) {
    return plan ? text_string(&plan->tuning) : NULL;
}
