// memstrat_plan_create and memstrat_plan_destroy.
#include "plan/handle.h"

#include "base/description.h"
#include "base/names.h"
#include "base/tuning_line.h"
#include "plan/catalogue.h"
#include "plan/checks.h"
#include "plan/planner.h"
#include "platform/process.h"

#include <stdlib.h>
#include <string.h>

static bool check_options(const memstrat_plan_options *options, const Shape *shape, Error *error) {
    const struct {
        const char *name;
        size_t value, limit;
    } limits[] = {
        {"memory", options->memory, MEMSTRAT_MANAGED_MEMORY},
        {"threads", options->threads, MAX_THREADS},
        {"first", options->first, MAX_ELEMENTS},
        {"passes", options->passes, MAX_PASSES},
        {"in_flight", options->in_flight, MEMSTRAT_MAX_IN_FLIGHT},
        {"check", options->check, MEMSTRAT_CHECK_NEVER},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (limits[i].value > limits[i].limit) {
            return FAIL(error, ERROR_USAGE, "memstrat_plan_options.%s is above the limit of %zu",
                        limits[i].name, limits[i].limit);
        }
    }
    if (!(options->touch >= 0 && options->touch <= 1)) {
        return FAIL(error, ERROR_USAGE, "memstrat_plan_options.touch must be from 0 to 1");
    }
    if (options->first % shape->multiple != 0) {
        return FAIL(error, ERROR_USAGE,
                    "memstrat_plan_options.first is not a multiple of the pipeline's %zu",
                    shape->multiple);
    }
    return shape_takes(shape, options->elements, "memstrat_plan_options.elements", error);
}

static Job job_for(const memstrat_plan *plan, const memstrat_plan_options *options) {
    size_t allowed = pool_survey();
    Job job = {
        .pipeline = &plan->pipeline,
        .shape = &plan->shape,
        .workload = workload_of(&plan->pipeline, options->elements),
        .settings = {{.threads = options->threads}, options->block, options->device_memory},
        .first = options->first,
        .binds = options->inputs || options->outputs,
        .threads = options->threads ? options->threads : allowed,
        .insists_on_threads = options->threads > 0,
    };
    job.workload.work = options->work;
    job.workload.passes = max_size(1, options->passes);
    job.workload.touch = options->touch > 0 ? options->touch : 1;
    job.workload.in_flight = options->in_flight;
    return job;
}

// `*id` becomes STRATEGY_COUNT for "auto".
static bool find_strategy(const char *name, StrategyId *id, Error *error) {
    static const char *const automatic[] = {"auto", ""};
    *id = STRATEGY_COUNT;
    return !name || name_find(name, automatic, COUNT_OF(automatic)) != NAME_NOT_FOUND ||
           strategy_find(name, id, error);
}

// A pipeline with a host function can do without a GPU, unless a strategy for one was named.
static bool find_gpu(memstrat_plan *plan, size_t device, StrategyId id, Error *error) {
    // Starting CUDA for nothing would take the GPU from this process's forked children.
    if (id != STRATEGY_COUNT && strategy_list[id].processor == ON_CPU && plan->pipeline.expect &&
        plan->checks.level != MEMSTRAT_CHECK_ALWAYS && !plan->pipeline.open_device &&
        !gpu_driver_is_loaded()) {
        return true;
    }
    Error why = {0};
    if (gpu_describe(device, &plan->memory, &plan->gpu, &why)) {
        plan->job.gpu = &plan->gpu;
        return true;
    }
    bool optional =
        plan->pipeline.expect && (id == STRATEGY_COUNT || strategy_list[id].processor == ON_CPU);
    return (optional && why.kind == ERROR_UNAVAILABLE) || error_pass_on(error, &why);
}

static bool read_tuning(Job *job, const char *line, const TuningTarget *target, StrategyId named,
                        Choice *chosen, Error *error) {
    StrategyId id = 0;
    Tuning saved;
    if (!tuning_line_read(line, target, &id, &saved, error)) {
        return false;
    }
    const StrategyInfo *info = &strategy_list[id];
    if (named != STRATEGY_COUNT && named != id) {
        return FAIL(error, ERROR_USAGE, "the tuning is for %s, but the options name %s", info->name,
                    strategy_list[named].name);
    }
    if (!job->gpu && info->processor != ON_CPU) {
        return FAIL(error, ERROR_UNAVAILABLE, "the tuning is for %s, and there is no GPU",
                    info->name);
    }
    // A comparison may cut a kernel that a plan runs whole, so its winner may not suit the plan.
    const Strategy *strategy = strategy_table[id];
    if (job->shape->uncut && strategy->check && !strategy->check(job, &(Error){0}) &&
        !strstr(line, ",uncut")) {
        return choose_for_whole(strategy, job, chosen, error);
    }
    job->settings.tuning = tuning_overlaid(saved, &job->settings.tuning);
    return choose_saved(strategy, job, saved, chosen, error);
}

static bool find_use(const memstrat_plan *plan, const memstrat_plan_options *options,
                     const Arrays *bound, IntendedUse *use, Error *error) {
    *use = (IntendedUse){PAGEABLE_MEMORY, options->runs, options->quick != 0,
                         options->may_pin && bound, bound};
    Execution execution;
    if (bound &&
        !(arrays_check(bound, error) && execution_classify(&plan->job, bound, &execution, error))) {
        return false;
    }
    if (options->memory != MEMSTRAT_ANY_MEMORY) {
        use->memory = (MemoryKind)(options->memory - MEMSTRAT_MALLOC_MEMORY);
    } else if (bound) {
        use->memory = execution_memory(&execution);
    }
    return true;
}

static bool choose_and_open(memstrat_plan *plan, const memstrat_plan_options *options,
                            StrategyId id, const Arrays *bound, const TuningTarget *target,
                            Error *error) {
    IntendedUse use;
    Choice chosen = {0};
    if (!find_use(plan, options, bound, &use, error) ||
        (plan->job.gpu && !gpu_free_memory(plan->job.gpu, &plan->job.free_device_bytes, error)) ||
        !job_open_device(&plan->job, error)) {
        return false;
    }
    plan->device_is_open = true;
    bool may_try = false;
    if (!options->tuning && !use.quick && !checks_allow_trials(plan, bound, &may_try, error)) {
        return false;
    }
    use.quick = !may_try;
    Job job = executor_job(&plan->job);
    bool ok = false;
    double gpu_element_s = 0;
    if (options->tuning) {
        ok = read_tuning(&job, options->tuning, target, id, &chosen, error);
    } else if (id == STRATEGY_COUNT) {
        ok = choose_strategy(&job, &use, &chosen, &gpu_element_s, error);
    } else {
        ok = choose_tuning(strategy_table[id], &job, &use, &chosen, error);
    }
    if (!ok || !executor_open(&plan->executor, &job, &chosen, true, error) ||
        !executor_allow_fallback(&plan->executor, gpu_element_s, error) ||
        (bound && !executor_bind(&plan->executor, bound, error))) {
        return false;
    }
    const StrategyInfo *info = info_of(chosen.strategy);
    plan->liked = info->pins_in_place ? PINNED_MEMORY : info->memory;
    tuning_line_write(chosen.strategy->id, &executor_instance(&plan->executor, 0)->tuning, target,
                      &plan->tuning);
    return !plan->tuning.failed || FAIL_NO_MEMORY(error);
}

static memstrat_check stricter_check(memstrat_check one, memstrat_check other) {
    if (one == MEMSTRAT_CHECK_ALWAYS || other == MEMSTRAT_CHECK_ALWAYS) {
        return MEMSTRAT_CHECK_ALWAYS;
    }
    bool is_asked = one == MEMSTRAT_CHECK_SAMPLE || other == MEMSTRAT_CHECK_SAMPLE;
    bool is_off = one == MEMSTRAT_CHECK_NEVER || other == MEMSTRAT_CHECK_NEVER;
    return is_off && !is_asked ? MEMSTRAT_CHECK_NEVER : MEMSTRAT_CHECK_SAMPLE;
}

static bool create(memstrat_plan *plan, const memstrat_pipeline *pipeline,
                   const memstrat_plan_options *theirs, Error *error) {
    memstrat_plan_options options;
    StrategyId id = STRATEGY_COUNT;
    if (!pipeline_adopt(&plan->pipeline, pipeline, error) ||
        !struct_adopt(&options, sizeof options, SIZE_UP_TO(memstrat_plan_options, touch), theirs,
                      "memstrat_plan_options", error)) {
        return false;
    }
    plan->generation = process_generation();
    plan->shape = shape_of(&plan->pipeline);
    // A line from a plan that a check made whole.
    plan->shape.uncut |= options.tuning && strstr(options.tuning, ",uncut");
    plan->checks.level = stricter_check(options.check, plan->pipeline.check);
    plan->job = job_for(plan, &options);
    Arrays bound;
    if (!check_options(&options, &plan->shape, error) ||
        !find_strategy(options.strategy, &id, error) ||
        (plan->job.binds && !arrays_from_lists(plan, options.inputs, options.outputs,
                                               options.elements, &bound, error)) ||
        !find_gpu(plan, options.device, id, error)) {
        return false;
    }
    Text signature = {0};
    shape_signature(&plan->shape, &signature);
    TuningTarget target = {plan->job.gpu ? plan->gpu.facts.name : NULL, text_string(&signature),
                           options.elements, &plan->job.workload};
    int previous = 0;
    if (gpu_enter(plan->job.gpu, &previous, error) &&
        (!signature.failed || FAIL_NO_MEMORY(error))) {
        choose_and_open(plan, &options, id, plan->job.binds ? &bound : NULL, &target, error);
    }
    gpu_leave(previous, error);
    text_free(&signature);
    return error->kind == ERROR_NONE;
}

static void destroy(memstrat_plan *plan, Error *error) {
    int previous = 0;
    gpu_enter(plan->job.gpu, &previous, error);
    executor_close(&plan->executor, error);
    if (plan->device_is_open) {
        job_close_device(&plan->job);
    }
    gpu_leave(previous, error);
    text_free(&plan->tuning);
    text_free(&plan->checks.earlier_tuning);
    arena_free(&plan->memory);
    free(plan);
}

memstrat_code memstrat_plan_create(const memstrat_pipeline *pipeline,
                                   const memstrat_plan_options *options, memstrat_plan **plan) {
    Call call;
    memstrat_plan *made = NULL;
    if (call_begin(&call) &&
        (plan || FAIL(&call.error, ERROR_USAGE, "there is no place to put the plan")) &&
        ((made = calloc(1, sizeof *made)) || FAIL_NO_MEMORY(&call.error)) &&
        !create(made, pipeline, options, &call.error)) {
        destroy(made, &call.error);
        made = NULL;
    }
    if (plan) {
        *plan = made;
    }
    return call_end(&call);
}

// What a forked child cannot give back to CUDA stays until it exits.
void memstrat_plan_destroy(memstrat_plan *plan) {
    Call call;
    if (call_begin(&call) && plan && plan_suits_this_process(plan, &(Error){0})) {
        if (plan->job.gpu) {
            call_relax_capture(&call);
        }
        destroy(plan, &call.error);
    }
    call_end(&call);
}
