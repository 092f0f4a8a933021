#include "plan/checks.h"

#include "base/log.h"
#include "base/tuning_line.h"
#include "engine/filling.h"
#include "plan/planner.h"
#include "verify/audit.h"

#include <string.h>

// A count is worth another audit if it is so many times the largest that has had one.
enum { MUCH_LARGER = 8, FEW_ELEMENTS = 64, LARGER_THAN_FEW = 2 };

enum { BLANK_LOOKS = 16, BLANK_BYTES = 64 };
#define BYTES_BEFORE_TRIALS MIB
enum { SPOTS_BEFORE_TRIALS = 8, RANGES_BEFORE_TRIALS = 4 };

static bool job_for_audit(const memstrat_plan *plan, Job *job, Error *error) {
    *job = plan->job;
    return gpu_free_memory(job->gpu, &job->free_device_bytes, error);
}

// Trials cut their data, and made-up indices may lead anywhere. So the start of that data is
// audited first, where no launch can leave our memory.
bool checks_allow_trials(const memstrat_plan *plan, const Arrays *sample, bool *allowed,
                         Error *error) {
    const Shape *shape = plan->job.shape;
    size_t elements = plan->job.workload.elements;
    bool unchecked = plan->checks.level == MEMSTRAT_CHECK_NEVER || !plan->job.gpu;
    *allowed = unchecked || sample;
    if (unchecked || shape->uncut || elements == shape->multiple) {
        return true;
    }
    Job job = plan->job;
    job.workload.elements = min_size(elements, max_size(packed_capacity(shape, BYTES_BEFORE_TRIALS),
                                                        RANGES_BEFORE_TRIALS * shape->multiple));
    job.workload.passes = 1;
    OwnedArrays data;
    Finding finding = {0};
    Error why = {0};
    if (arrays_allocate(&data, &job, UPLOADED | ROLE_CONSTANT, allocate_pageable, &why)) {
        Filling filling = {.seed = 1, .poison = NO_POISON, .sample = sample};
        fill_constants(&job, &data.arrays, &filling);
        fill_arrays(&job, &data.arrays, &filling);
        audit_kernel(&job, &(Execution){.host = data.arrays},
                     (AuditScope){SPOTS_BEFORE_TRIALS, elements}, &finding, &why);
    }
    arrays_free(&data, &why);
    *allowed = why.kind == ERROR_NONE && !finding.fault;
    if (!*allowed) {
        LOG_PLAN("the kernel was not seen to be safe on the data of trials, so the plan is quick");
    }
    return why.kind == ERROR_UNAVAILABLE || error_pass_on(error, &why);
}

static bool write_tuning(const Job *job, const Choice *chosen, Text *line, Error *error) {
    Text signature = {0};
    shape_signature(job->shape, &signature);
    TuningTarget target = {job->gpu->facts.name, text_string(&signature), job->workload.elements,
                           &job->workload};
    tuning_line_write(chosen->strategy->id, &chosen->tuning, &target, line);
    bool ok = (!signature.failed && !line->failed) || FAIL_NO_MEMORY(error);
    text_free(&signature);
    return ok;
}

// After a failure the plan is as it was.
static bool plan_again_whole(memstrat_plan *plan, Error *error) {
    Checks *checks = &plan->checks;
    checks->whole = plan->shape;
    checks->whole.uncut = true;
    Job whole = plan->job;
    whole.shape = &checks->whole;
    whole.settings.tuning = (Tuning){.threads = whole.settings.tuning.threads};
    Job one = executor_job(&whole);
    Choice chosen;
    Text line = {0};
    if (!choose_for_whole(executor_instance(&plan->executor, 0)->strategy, &one, &chosen, error) ||
        !write_tuning(&whole, &chosen, &line, error) ||
        !executor_replace(&plan->executor, &one, &chosen, error)) {
        text_free(&line);
        return false;
    }
    plan->job = whole;
    checks->earlier_tuning = plan->tuning;
    plan->tuning = line;
    return true;
}

// `job` is the one that was audited.
static bool act_on(memstrat_plan *plan, const Job *job, Finding finding, Error *error) {
    if (!is_right_when_whole(finding)) {
        finding_explain(job, finding, ERROR_USAGE, "", error);
        return false;
    }
    if (!finding.fault || (plan->job.shape->uncut && finding.fault != UNREPEATABLE)) {
        return true;
    }
    Error why = {0};
    if (!plan->job.shape->uncut && !plan_again_whole(plan, &why)) {
        Error cause = {0};
        finding_explain(job, finding, ERROR_WRONG, "", &cause);
        return FAIL(error, why.kind, "the kernel must run on whole arrays, and cannot (%s): %s",
                    why.text, cause.text);
    }
    finding_explain(
        job, finding, ERROR_WRONG,
        "the plan runs the kernel on whole arrays, with no overlap: ", &plan->checks.warning);
    return true;
}

// A plan that never cuts its arrays may have left no room for a second set.
static bool has_no_room_to_check(const memstrat_plan *plan, const Job *job, size_t count) {
    const Strategy *strategy = executor_instance(&plan->executor, 0)->strategy;
    bool cuts = job_can_be_cut(&plan->job, &(Error){0}) &&
                !(info_of(strategy)->serial && strategy->takes_any_memory);
    return !cuts && !testbed_fits(job, count);
}

// Such a plan does without its last shortcut. Its buffers suit either role, but a graph does not.
static bool upload_outputs_too(memstrat_plan *plan, Error *error) {
    Shape *shape = plan->job.shape == &plan->shape ? &plan->shape : &plan->checks.whole;
    if (!(shape->roles & ROLE_OUT)) {
        return true;
    }
    for (Array *array = shape->arrays; array < shape->arrays + shape->count; array++) {
        array->role = array->role == ROLE_OUT ? ROLE_IN_PLACE : array->role;
    }
    shape->roles = (shape->roles | ROLE_IN_PLACE) - ROLE_OUT;
    error_set(&plan->checks.warning, ERROR_UNAVAILABLE,
              "the plan uploads the outputs too, as there is no room to check that the kernel only "
              "writes them");
    return executor_refresh(&plan->executor, error);
}

// As in a call to warm up, whose data can show little.
static bool inputs_look_blank(const Arrays *given) {
    bool blank = true;
    for (size_t i = 0; i < given->shape->count; i++) {
        const Array *array = &given->shape->arrays[i];
        size_t count = array->role & UPLOADED ? array_elements(array, given->count) : 0;
        for (size_t look = 1; blank && count > 0 && look <= BLANK_LOOKS; look++) {
            blank = memcmp(given->data[i], given->data[i] + mix64(look) % count * array->size,
                           min_size(array->size, BLANK_BYTES)) == 0;
        }
    }
    return blank;
}

static bool audit_is_due(memstrat_plan *plan, const Arrays *host) {
    const Checks *checks = &plan->checks;
    if (host->count >=
        checks->audited * (checks->audited < FEW_ELEMENTS ? LARGER_THAN_FEW : MUCH_LARGER)) {
        return true;
    }
    if (!checks->saw_blanks || !arrays_check(host, &(Error){0})) {
        return false;
    }
    executor_settle(&plan->executor, host);
    return !inputs_look_blank(host);
}

static bool audit(memstrat_plan *plan, const Execution *given, Error *error) {
    size_t count = given->host.count;
    Job job;
    if (!job_for_audit(plan, &job, error)) {
        return false;
    }
    Shape shape = *job.shape;
    shape.uncut &= !job.pipeline->checks_in_parts || shape.own_lengths;
    job.shape = &shape;
    Finding finding = {0};
    if (has_no_room_to_check(plan, &job, count)
            ? !upload_outputs_too(plan, error)
            : !audit_kernel(&job, given, (AuditScope){MAX_SPOTS, count}, &finding, error) ||
                  !act_on(plan, &job, finding, error)) {
        return false;
    }
    plan->checks.audited = count;
    plan->checks.saw_blanks = inputs_look_blank(&given->host);
    return true;
}

static bool run(memstrat_plan *plan, Arrays *host, uint64_t constants, uint64_t *ticket,
                Error *error) {
    host->shape = plan->job.shape;
    return ticket ? executor_submit(&plan->executor, host, constants, ticket, error)
                  : executor_run(&plan->executor, host, constants, error);
}

static void compare(const memstrat_plan *plan, const PlainResult *plain, const Arrays *host,
                    Error *error) {
    Mismatch bad = plain_result_mismatch(plain, host);
    if (bad.element != NO_MISMATCH) {
        const Array *output = &host->shape->arrays[host->shape->inputs + bad.output];
        error_set(error, ERROR_WRONG,
                  "index %zu of %s is %s by %s, but %s by one launch on whole arrays; hint: a "
                  "kernel that needs whole arrays must say so, with %s, and floats that round "
                  "differently need a tolerance",
                  bad.element, array_label(host->shape, output->index).text,
                  describe_value(output, bad.got).text,
                  info_of(plan->executor.last->strategy)->name,
                  describe_value(output, bad.expected).text,
                  speaks_in_pragmas(&plan->job) ? "#pragma memstrat uncut" : "MEMSTRAT_UNCUT");
    }
}

// The plain route goes first, while in-place outputs still hold what the caller gave.
static bool run_and_compare(memstrat_plan *plan, Execution *given, uint64_t constants,
                            uint64_t *ticket, Error *error) {
    Job job;
    PlainResult plain = {0};
    given->host.shape = plan->job.shape;
    if (job_for_audit(plan, &job, error) && plain_result_open(&plain, &job, given, error) &&
        run(plan, &given->host, constants, ticket, error) &&
        (!ticket || executor_wait(&plan->executor, *ticket, NULL, error))) {
        compare(plan, &plain, &given->host, error);
    }
    plain_result_close(&plain, error);
    return error->kind == ERROR_NONE;
}

bool run_checked(memstrat_plan *plan, Arrays *host, uint64_t constants, uint64_t *ticket,
                 Error *error) {
    bool always = plan->checks.level == MEMSTRAT_CHECK_ALWAYS;
    if (always && !plan->job.gpu) {
        return FAIL(error, ERROR_UNAVAILABLE, "the plan has no GPU to compare its executions with");
    }
    bool checks = plan->checks.level != MEMSTRAT_CHECK_NEVER && plan->job.gpu && host->count > 0;
    bool due = checks && audit_is_due(plan, host);
    if (!due && !(checks && always)) {
        return run(plan, host, constants, ticket, error);
    }
    executor_settle(&plan->executor, NULL);
    Execution given;
    int previous = -1;
    bool ok = gpu_enter(plan->job.gpu, &previous, error); // A plan on the CPU has not done so.
    enum cudaStreamCaptureMode mode = gpu_relax_capture(error);
    ok = ok && arrays_check(host, error) && execution_classify(&plan->job, host, &given, error) &&
         (!due || audit(plan, &given, error)) &&
         (always ? run_and_compare(plan, &given, constants, ticket, error)
                 : run(plan, host, constants, ticket, error));
    gpu_restore_capture_mode(mode, error);
    gpu_leave(previous, error);
    return ok && error->kind == ERROR_NONE;
}
