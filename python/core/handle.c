#include "handle.h"

#include "platform/process.h"

bool turn_begin(Turn *turn, Handle *handle) {
    // The thread that held the lock at a fork does not exist in the child.
    if (handle->generation != process_generation()) {
        handle->generation = process_generation();
        handle->untold.count = 0;
        handle->untold.round++;
        handle->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    }
    turn->handle = handle;
    turn->dropped_count = 0;
    turn->warning = NULL;
    error_clear(&turn->error);
    turn->thread = PyEval_SaveThread();
    turn->entered = process_enter(&turn->error);
    if (turn->entered) {
        pthread_mutex_lock(&handle->lock);
    }
    return turn->entered;
}

static void notice_warning(Turn *turn) {
    Handle *handle = turn->handle;
    bool looks = handle->plan && handle->warning.length == 0 && turn->error.kind == ERROR_NONE;
    const char *warning = looks ? memstrat_plan_warning(handle->plan) : NULL;
    if (warning) {
        text_put(&handle->warning, warning);
        turn->warning = text_string(&handle->warning);
    }
}

bool turn_end(Turn *turn) {
    if (turn->entered) {
        notice_warning(turn);
        pthread_mutex_unlock(&turn->handle->lock);
        process_leave();
    }
    PyEval_RestoreThread(turn->thread);
    for (size_t i = 0; i < turn->dropped_count; i++) {
        Py_XDECREF(turn->dropped[i]);
    }
    return turn->error.kind == ERROR_NONE;
}

static PyObject *take(PyObject **reference) {
    PyObject *taken = *reference;
    *reference = NULL;
    return taken;
}

static void drop(Turn *turn, PyObject **reference) {
    turn->dropped[turn->dropped_count++] = take(reference);
}

bool handle_is_open(Turn *turn) {
    return turn->handle->plan || FAIL(&turn->error, ERROR_USAGE, "the plan is closed");
}

bool handle_open(Turn *turn, const memstrat_plan_options *options) {
    Handle *handle = turn->handle;
    if (!code_ok(&turn->error,
                 memstrat_plan_create(&handle->kernel->for_plans, options, &handle->plan))) {
        return false;
    }
    handle->strategy = label_of("%s", options->strategy);
    handle->options = *options;
    handle->options.strategy = handle->strategy.text;
    handle->options.tuning = NULL;
    const char *tuning = memstrat_plan_tuning(handle->plan);
    handle->binds_itself =
        strstr(tuning, " strategy=streams-registered ") || strstr(tuning, " graph=on ");
    return true;
}

// Each failure is kept for the wait that asks for it.
static void wait_for_all_but(Turn *turn, size_t keep) {
    Handle *handle = turn->handle;
    while (handle->pending_count > keep) {
        Submission *oldest = handle->pending[0];
        if (!code_ok(&oldest->error, memstrat_plan_wait(handle->plan, oldest->ticket)) &&
            oldest->generation == handle->generation) {
            handle->untold.count++;
            handle->untold.latest = oldest->error;
            oldest->round = handle->untold.round + 1;
        }
        memmove((void *)handle->pending, (void *)(handle->pending + 1),
                --handle->pending_count * sizeof(Submission *));
        drop(turn, &oldest->views);
        drop(turn, &oldest->capsule);
    }
}

void handle_settle(Turn *turn) {
    wait_for_all_but(turn, 0);
}

void handle_finish(Turn *turn) {
    Handle *handle = turn->handle;
    wait_for_all_but(turn, 0);
    if (handle->untold.count > 0) {
        error_set(&turn->error, handle->untold.latest.kind, "a submitted execution failed: %s",
                  handle->untold.latest.text);
        handle->untold.count = 0;
        handle->untold.round++;
    }
}

bool handle_wait(Turn *turn, Submission *submission) {
    Handle *handle = turn->handle;
    for (size_t i = 0; i < handle->pending_count; i++) {
        if (handle->pending[i] == submission) {
            wait_for_all_but(turn, handle->pending_count - i - 1);
        }
    }
    handle->untold.count -= submission->round == handle->untold.round + 1;
    submission->round = 0;
    return error_pass_on(&turn->error, &submission->error);
}

static const void *const *inputs_of(const Operands *operands) {
    return (const void *const *)operands->addresses;
}

static void *const *outputs_of(const Handle *handle, const Operands *operands) {
    return operands->addresses + handle->shape.inputs;
}

static bool bind_as_planned(const Handle *handle, const Operands *operands, Error *error) {
    return code_ok(
        error, memstrat_plan_bind(handle->plan, inputs_of(operands), outputs_of(handle, operands)));
}

// The old plan lets go first, so that the new one finds the arrays as their owner has them. It is
// destroyed last, so that a failure leaves it working and the kernel stays compiled.
static bool plan_anew(Handle *handle, const Operands *operands, Error *error) {
    memstrat_plan_options options = handle->options;
    options.memory = MEMSTRAT_ANY_MEMORY;
    options.inputs = inputs_of(operands);
    options.outputs = outputs_of(handle, operands);
    options.may_pin = 1;
    memstrat_plan *old = handle->plan;
    memstrat_plan *made = NULL;
    memstrat_pipeline pipeline = handle->kernel->for_plans;
    if (strstr(memstrat_plan_tuning(old), ",uncut")) { // What a check has found still holds.
        pipeline.range_multiple = MEMSTRAT_UNCUT;
    }
    if (!code_ok(error, memstrat_plan_bind(old, NULL, NULL)) ||
        !code_ok(error, memstrat_plan_create(&pipeline, &options, &made))) {
        return false;
    }
    handle->plan = made;
    memstrat_plan_destroy(old);
    return true;
}

bool handle_bind(Turn *turn, Operands *operands, bool plans_anew) {
    Handle *handle = turn->handle;
    if (!handle_is_open(turn)) {
        return false;
    }
    if (operands->count != handle->options.elements) {
        return FAIL(
            &turn->error, ERROR_USAGE,
            "the arrays have %zu elements, but only the plan's full length of %zu can be bound",
            operands->count, handle->options.elements);
    }
    wait_for_all_but(turn, 0);
    if (!(plans_anew ? plan_anew(handle, operands, &turn->error)
                     : bind_as_planned(handle, operands, &turn->error))) {
        // Nothing may stay bound to the refused arrays, as they are not kept.
        if (!handle->bound.views || !bind_as_planned(handle, &handle->bound, &(Error){0})) {
            (void)memstrat_plan_bind(handle->plan, NULL, NULL);
        }
        return false;
    }
    drop(turn, &handle->bound.views);
    handle->bound = *operands;
    handle->bound.frozen = NULL; // It stays the caller's.
    operands->views = NULL;
    handle->binds_itself = false;
    return true;
}

void handle_unbind(Turn *turn) {
    Handle *handle = turn->handle;
    wait_for_all_but(turn, 0);
    if (handle_is_open(turn) &&
        code_ok(&turn->error, memstrat_plan_bind(handle->plan, NULL, NULL))) {
        drop(turn, &handle->bound.views);
        handle->binds_itself = false;
    }
}

static bool prepare(Turn *turn, Operands *operands, memstrat_execution *execution) {
    Handle *handle = turn->handle;
    if (!handle_is_open(turn) ||
        (handle->binds_itself && operands->may_be_bound &&
         operands->count == handle->options.elements && !handle_bind(turn, operands, false))) {
        return false;
    }
    drop(turn, &handle->frozen);
    handle->frozen = take(&operands->frozen);
    *execution = (memstrat_execution){
        .struct_size = sizeof *execution,
        .inputs = inputs_of(operands),
        .outputs = outputs_of(handle, operands),
        .count = operands->count,
        .arguments = operands->scalars,
    };
    return true;
}

bool handle_execute(Turn *turn, Operands *operands) {
    memstrat_execution execution;
    return prepare(turn, operands, &execution) &&
           code_ok(&turn->error, memstrat_plan_execute_with(turn->handle->plan, &execution));
}

bool handle_submit(Turn *turn, Operands *operands, Submission *submission) {
    Handle *handle = turn->handle;
    memstrat_execution execution;
    wait_for_all_but(turn, max_size(1, handle->options.in_flight) - 1);
    if (!prepare(turn, operands, &execution) ||
        !code_ok(&turn->error,
                 memstrat_plan_submit_with(handle->plan, &execution, &submission->ticket))) {
        return false;
    }
    // If the plan has just bound itself it has the views, and it waits for every execution before
    // it lets go.
    submission->generation = handle->generation;
    submission->views = take(&operands->views);
    handle->pending[handle->pending_count] = submission;
    handle->pending_count++;
    return true;
}

void handle_refresh(Turn *turn) {
    if (handle_is_open(turn)) {
        code_ok(&turn->error, memstrat_plan_refresh(turn->handle->plan));
    }
}

void handle_close(Turn *turn) {
    Handle *handle = turn->handle;
    handle_finish(turn);
    memstrat_plan *plan = handle->plan;
    handle->plan = NULL; // First, for the child of a fork that another thread makes meanwhile.
    memstrat_plan_destroy(plan);
    drop(turn, &handle->bound.views);
    drop(turn, &handle->frozen);
}
