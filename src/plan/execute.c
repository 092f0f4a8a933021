// The public functions that use a plan.
#include "plan/handle.h"

#include "base/description.h"
#include "plan/checks.h"
#include "platform/process.h"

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
    if (!shape_fits_plan(shape, count, plan->job.workload.elements, error)) {
        return false;
    }
    *host = job_arrays(&plan->job);
    host->count = host->total = count;
    for (size_t i = 0; i < shape->count; i++) {
        host->data[i] = i < shape->inputs ? (char *)inputs[i] : outputs[i - shape->inputs];
    }
    return true;
}

static bool runs_on_cpu(const memstrat_plan *plan) {
    return info_of(executor_instance(&plan->executor, 0)->strategy)->processor == ON_CPU;
}

bool plan_suits_this_process(memstrat_plan *plan, Error *error) {
    if (plan->generation == process_generation()) {
        return true;
    }
    if (!runs_on_cpu(plan)) {
        return gpu_check_fork(error);
    }
    executor_outlive_parent(&plan->executor);
    plan->job.gpu = NULL;
    plan->generation = process_generation();
    return true;
}

// A plan that runs on the CPU alone leaves CUDA alone.
static bool begin_on(Call *call, memstrat_plan *plan) {
    return call_begin(call) && (plan || FAIL(&call->error, ERROR_USAGE, "the plan is NULL")) &&
           plan_suits_this_process(plan, &call->error) &&
           (runs_on_cpu(plan) || call_use_gpu(call, plan->job.gpu));
}

static bool adopt(const memstrat_plan *plan, const memstrat_execution *theirs, Arrays *host,
                  uint64_t *constants, Error *error) {
    memstrat_execution ours;
    if (!struct_adopt(&ours, sizeof ours, SIZE_UP_TO(memstrat_execution, constants), theirs,
                      "memstrat_execution", error) ||
        !arrays_from_lists(plan, ours.inputs, ours.outputs, ours.count, host, error)) {
        return false;
    }
    if (ours.first > MAX_ELEMENTS || ours.first % plan->shape.multiple != 0) {
        return FAIL(error, ERROR_USAGE,
                    "memstrat_execution.first is %zu; it must be a multiple of %zu, up to %zu",
                    ours.first, plan->shape.multiple, MAX_ELEMENTS);
    }
    if (ours.arguments && plan->pipeline.argument_size == 0) {
        return FAIL(error, ERROR_USAGE,
                    "the execution has arguments, but the pipeline's argument_size is 0");
    }
    host->origin += ours.first;
    host->arguments = ours.arguments ? ours.arguments : host->arguments;
    *constants = ours.constants;
    return true;
}

// With a `ticket`, it only starts the execution.
static void run(memstrat_plan *plan, const memstrat_execution *execution, uint64_t *ticket,
                Error *error) {
    Arrays host;
    uint64_t constants = 0;
    if (!adopt(plan, execution, &host, &constants, error) ||
        !run_checked(plan, &host, constants, ticket, error)) {
        executor_forget_frozen(&plan->executor);
    }
}

memstrat_code memstrat_plan_execute_with(memstrat_plan *plan, const memstrat_execution *execution) {
    Call call;
    if (begin_on(&call, plan)) {
        run(plan, execution, NULL, &call.error);
    }
    return call_end(&call);
}

memstrat_code memstrat_plan_submit_with(memstrat_plan *plan, const memstrat_execution *execution,
                                        uint64_t *ticket) {
    Call call;
    if (begin_on(&call, plan) &&
        (ticket || FAIL(&call.error, ERROR_USAGE, "there is no place to put the ticket"))) {
        run(plan, execution, ticket, &call.error);
    }
    return call_end(&call);
}

memstrat_code memstrat_plan_execute(memstrat_plan *plan, const void *const *inputs,
                                    void *const *outputs, size_t count) {
    memstrat_execution execution = {sizeof execution, inputs, outputs, count};
    return memstrat_plan_execute_with(plan, &execution);
}

memstrat_code memstrat_plan_submit(memstrat_plan *plan, const void *const *inputs,
                                   void *const *outputs, size_t count, uint64_t *ticket) {
    memstrat_execution execution = {sizeof execution, inputs, outputs, count};
    return memstrat_plan_submit_with(plan, &execution, ticket);
}

memstrat_code memstrat_plan_wait(memstrat_plan *plan, uint64_t ticket) {
    Call call;
    if (begin_on(&call, plan)) {
        executor_wait(&plan->executor, ticket, NULL, &call.error);
    }
    return call_end(&call);
}

memstrat_code memstrat_plan_bind(memstrat_plan *plan, const void *const *inputs,
                                 void *const *outputs) {
    Call call;
    Arrays host;
    bool unbinds = !inputs && !outputs;
    if (begin_on(&call, plan) &&
        (unbinds || arrays_from_lists(plan, inputs, outputs, plan->job.workload.elements, &host,
                                      &call.error))) {
        executor_bind(&plan->executor, unbinds ? NULL : &host, &call.error);
    }
    return call_end(&call);
}

memstrat_code memstrat_plan_refresh(memstrat_plan *plan) {
    Call call;
    if (begin_on(&call, plan)) {
        executor_refresh(&plan->executor, &call.error);
    }
    return call_end(&call);
}

const char *memstrat_plan_strategy(const memstrat_plan *plan) {
    return plan ? info_of(plan->executor.last->strategy)->name : NULL;
}

const char *memstrat_plan_tuning(const memstrat_plan *plan) {
    return plan ? text_string(&plan->tuning) : NULL;
}

const char *memstrat_plan_warning(const memstrat_plan *plan) {
    return plan && plan->checks.warning.kind != ERROR_NONE ? plan->checks.warning.text : NULL;
}
