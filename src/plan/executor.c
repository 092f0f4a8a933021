#include "plan/executor.h"

#include "base/clock.h"
#include "plan/catalogue.h"
#include "plan/fallback.h"
#include "plan/planner.h"
#include "platform/gpu_clock.h"
#include "platform/process.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// The spare is seldom used, so it is kept small.
enum { SPARE_THREADS = 4 };

// All that one execution in flight has to itself.
typedef struct ExecutorSlot {
    Instance main;
    Instance spare;    // It has no strategy if there is none.
    Instance *last;    // The one that ran last.
    Fallback fallback; // To `spare`.
    Execution bound;   // No shape while nothing is bound.

    // The latest execution that was submitted:
    enum { IDLE, QUEUED_ON_GPU, IN_THREAD_POOL } state;
    Task task;
    bool has_run;
    uint64_t ticket;
    Execution execution;
    _Alignas(max_align_t) char arguments[MEMSTRAT_MAX_ARGUMENT_SIZE];
    Error error;      // Until somebody has been told.
    int64_t ended_ns; // By clock_now.
} ExecutorSlot;

Job executor_job(const Job *job) {
    Job one = *job;
    size_t count = max_size(1, job->workload.in_flight);
    one.threads = max_size(1, job->threads / count);
    one.free_device_bytes /= count;
    one.settings.device_memory = divide_up(job->settings.device_memory, count);
    return one;
}

// Having no room for a spare is no error until it is needed.
static bool open_spare(ExecutorSlot *slot, const Job *job, Error *error) {
    Job rest = *job;
    size_t taken = strategy_needs(slot->main.strategy, job, &slot->main.tuning).device_bytes;
    rest.settings.device_memory =
        max_size(1, job_device_budget(job) - min_size(taken, job_device_budget(job)));
    rest.settings.tuning = (Tuning){.threads = min_size(SPARE_THREADS, job_threads(job))};
    Choice choice;
    Error why = {0};
    if ((choose_without_trials(strategy_table[STRATEGY_STREAMS_STAGED], &rest, &choice,
                               &(Error){0}) ||
         choose_without_trials(strategy_table[STRATEGY_EXPLICIT], &rest, &choice, &why)) &&
        instance_create(&slot->spare, choice.strategy, &rest, &choice.tuning, &why)) {
        return true;
    }
    instance_destroy(&slot->spare, &why);
    return why.kind == ERROR_UNAVAILABLE || error_pass_on(error, &why);
}

bool executor_open(Executor *executor, const Job *job, const Choice *chosen, bool with_spare,
                   Error *error) {
    size_t depth = max_size(1, job->workload.in_flight);
    *executor = (Executor){.slots = calloc(depth, sizeof(ExecutorSlot))};
    bool ok = executor->slots || FAIL_NO_MEMORY(error);
    while (ok && executor->depth < depth) {
        ExecutorSlot *slot = &executor->slots[executor->depth++];
        executor->last = slot->last = &slot->main;
        ok = instance_create(&slot->main, chosen->strategy, job, &chosen->tuning, error) &&
             (!with_spare || chosen->strategy->takes_any_memory || open_spare(slot, job, error));
    }
    if (ok) {
        pool_prepare(1 + job->workload.in_flight * max_size(1, executor->last->tuning.threads));
    }
    return ok;
}

bool executor_allow_fallback(Executor *executor, double gpu_element_s, Error *error) {
    bool applies = gpu_element_s > 0 && executor->slots[0].main.tuning.threads > 1;
    bool ok = true;
    for (size_t i = 0; ok && applies && i < executor->depth; i++) {
        ExecutorSlot *slot = &executor->slots[i];
        ok = slot->spare.strategy || open_spare(slot, &slot->main.job, error);
        // Executions that overlap each take that many times as long.
        slot->fallback =
            (Fallback){gpu_element_s * (double)executor->depth, slot->main.job.workload.elements};
    }
    return ok;
}

Instance *executor_instance(const Executor *executor, size_t slot) {
    return &executor->slots[slot % executor->depth].main;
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

static bool classify(const ExecutorSlot *slot, const Arrays *host, Execution *execution,
                     Error *error) {
    return arrays_check(host, error) && execution_classify(&slot->main.job, host, execution, error);
}

// Checks the arrays and finds out what memory they are. It changes nothing.
static bool admit(const ExecutorSlot *slot, const Arrays *host, uint64_t constants,
                  Execution *execution, Error *error) {
    // Asking CUDA would take longer than a small job takes on the CPU.
    if (info_of(slot->main.strategy)->processor == ON_CPU && !slot->spare.strategy &&
        same_arrays(host, &slot->bound.host, EVERY_ROLE) && host->count > 0) {
        execution->host = *host;
        execution->kinds = slot->bound.kinds;
        return true;
    }
    if (host->count == 0) {
        *execution = (Execution){.host = *host};
        bool reduces = host->shape->roles & ROLE_REDUCTION;
        return !reduces || FAIL(error, ERROR_USAGE,
                                "the count is 0, and a reduction needs at least one element");
    }
    if (!classify(slot, host, execution, error)) {
        return false;
    }
    execution->constants = constants;
    return slot->spare.strategy || suits(&slot->main, execution) ||
           FAIL(error, ERROR_USAGE,
                "%s cannot use these buffers, which are %s memory, and there was no room for a "
                "second route",
                info_of(slot->main.strategy)->name, memory_names[execution_memory(execution)]);
}

// A plan on the CPU has not made its GPU current.
static bool run_or_fall_back(ExecutorSlot *slot, const Execution *execution, Error *error) {
    bool on_gpu = fallback_is_on(&slot->fallback);
    int previous = -1;
    int64_t start = gpu_clock_now();
    slot->last = on_gpu ? &slot->spare : &slot->main;
    bool ok = gpu_enter(on_gpu ? slot->spare.job.gpu : NULL, &previous, error) &&
              instance_execute(slot->last, execution, error);
    gpu_leave(previous, error);
    fallback_note(&slot->fallback, execution->host.count, gpu_seconds_since(start));
    return ok && error->kind == ERROR_NONE;
}

static bool execute(ExecutorSlot *slot, const Execution *execution, Error *error) {
    if (execution->host.count == 0) {
        return true;
    }
    bool suits_main = suits(&slot->main, execution);
    if (suits_main && slot->fallback.gpu_element_s > 0 && slot->spare.strategy) {
        return run_or_fall_back(slot, execution, error);
    }
    slot->last = suits_main ? &slot->main : &slot->spare;
    return instance_execute(slot->last, execution, error);
}

static void run_submitted(ExecutorSlot *slot) {
    execute(slot, &slot->execution, &slot->error);
    slot->ended_ns = clock_now();
    slot->has_run = true;
}

// In a process that has begun to exit, the work is left to whoever still waits for it.
static void run_in_background(void *context, size_t part, size_t parts) {
    (void)part, (void)parts;
    ExecutorSlot *slot = context;
    if (process_enter(&(Error){0})) {
        slot->has_run = !gpu_adopt(slot->main.job.gpu, &slot->error);
        if (!slot->has_run) {
            run_submitted(slot);
        }
        process_leave();
    }
}

static void finish(ExecutorSlot *slot) {
    if (slot->state == QUEUED_ON_GPU) {
        instance_finish(&slot->main, &slot->execution, &slot->error);
        slot->ended_ns = clock_now();
    } else if (slot->state == IN_THREAD_POOL) {
        task_finish(&slot->task);
        if (!slot->has_run) {
            run_submitted(slot);
        }
    }
    slot->state = IDLE;
}

static bool finish_and_report(ExecutorSlot *slot, Error *error) {
    finish(slot);
    bool ok = error_pass_on(error, &slot->error);
    error_clear(&slot->error);
    return ok;
}

void executor_settle(Executor *executor, const Arrays *host) {
    for (size_t i = 0; i < executor->depth; i++) {
        ExecutorSlot *slot = &executor->slots[i];
        if (slot->state != IDLE && (!host || arrays_conflict(host, &slot->execution.host))) {
            finish(slot);
        }
    }
}

// Memory that the caller has stopped passing may be freed, and its address given to another array.
// So what a slot remembers of a frozen constant holds only while every call passes that address.
static void note_frozen(Executor *executor, const Arrays *host) {
    bool same = true;
    for (size_t i = 0; i < host->shape->inputs; i++) {
        same &= !host->shape->arrays[i].frozen || executor->frozen[i] == host->data[i];
        executor->frozen[i] = host->data[i];
    }
    for (size_t i = 0; !same && i < executor->depth; i++) {
        finish(&executor->slots[i]);
        constants_forget(&executor->slots[i].main.queues.constants);
        constants_forget(&executor->slots[i].spare.queues.constants);
    }
}

void executor_forget_frozen(Executor *executor) {
    memset(executor->frozen, 0, sizeof executor->frozen);
}

bool executor_run(Executor *executor, const Arrays *host, uint64_t constants, Error *error) {
    ExecutorSlot *slot = &executor->slots[0];
    Execution execution;
    executor_settle(executor, NULL);
    note_frozen(executor, host);
    bool ok = admit(slot, host, constants, &execution, error) && execute(slot, &execution, error);
    executor->last = slot->last;
    return ok;
}

bool executor_submit(Executor *executor, const Arrays *host, uint64_t constants, uint64_t *ticket,
                     Error *error) {
    ExecutorSlot *slot = &executor->slots[executor->issued % executor->depth];
    const Job *job = &slot->main.job;
    if (!finish_and_report(slot, error)) {
        return false;
    }
    Arrays own = *host;
    if (job->pipeline->argument_size > 0) {
        own.arguments = memcpy(slot->arguments, host->arguments, job->pipeline->argument_size);
    }
    if (!admit(slot, &own, constants, &slot->execution, error)) {
        return false;
    }
    executor_settle(executor, host);
    note_frozen(executor, host);
    *ticket = slot->ticket = ++executor->issued;
    if (slot->main.strategy->start && host->count > 0 && suits(&slot->main, &slot->execution)) {
        slot->last = &slot->main;
        bool queued = instance_start(&slot->main, &slot->execution, &slot->error);
        slot->state = queued ? QUEUED_ON_GPU : IDLE;
    } else if (job->workload.in_flight > 0 && !job->pipeline->launches_from_caller) {
        slot->state = IN_THREAD_POOL;
        slot->has_run = false;
        task_start(&slot->task, run_in_background, slot);
    } else {
        run_submitted(slot);
    }
    return true;
}

bool executor_wait(Executor *executor, uint64_t ticket, int64_t *ended_ns, Error *error) {
    if (ticket == 0 || ticket > executor->issued) {
        return FAIL(error, ERROR_USAGE, "this plan has given out no ticket %" PRIu64, ticket);
    }
    ExecutorSlot *slot = &executor->slots[(ticket - 1) % executor->depth];
    bool ok = slot->ticket != ticket || finish_and_report(slot, error);
    if (ok && slot->ticket == ticket) {
        executor->last = slot->last;
    }
    if (ended_ns) {
        *ended_ns = slot->ended_ns;
    }
    return ok;
}

static bool bind_slot(ExecutorSlot *slot, const Arrays *host, Error *error) {
    // Bad arrays leave the old binding as it is.
    Execution execution;
    if (host && !classify(slot, host, &execution, error)) {
        return false;
    }
    slot->bound.host.shape = NULL;
    if (!instance_bind(&slot->main, NULL, error) ||
        (slot->spare.strategy && !instance_bind(&slot->spare, NULL, error))) {
        return false;
    }
    if (!host) {
        return true;
    }
    Error why = {0};
    if (!classify(slot, host, &execution, error)) { // Again, as unbinding may have unpinned them.
        return false;
    }
    if (info_of(slot->main.strategy)->pins_in_place || suits(&slot->main, &execution)) {
        instance_bind(&slot->main, &execution, &why);
    }
    if (why.kind != ERROR_NONE && (why.kind != ERROR_UNAVAILABLE || !slot->spare.strategy)) {
        return error_pass_on(error, &why);
    }
    Execution bound;
    if (!admit(slot, host, 0, &bound, error)) {
        return false;
    }
    if (!suits(&slot->main, &bound) && !instance_bind(&slot->spare, &bound, error)) {
        return false;
    }
    slot->bound = bound;
    return true;
}

// The others let go first, so that their pins do not overlap the new ones.
bool executor_bind(Executor *executor, const Arrays *host, Error *error) {
    executor_settle(executor, NULL);
    bool ok = !host || arrays_check(host, error);
    if (host) {
        note_frozen(executor, host);
    }
    for (size_t i = 1; ok && i < executor->depth; i++) {
        ok = bind_slot(&executor->slots[i], NULL, error);
    }
    for (size_t i = 0; ok && i < executor->depth; i++) {
        ok = bind_slot(&executor->slots[i], host, error);
    }
    return ok;
}

bool executor_refresh(Executor *executor, Error *error) {
    Arrays bound = executor->slots[0].bound.host;
    return executor_bind(executor, bound.shape ? &bound : NULL, error);
}

void executor_close(Executor *executor, Error *error) {
    for (size_t i = 0; i < executor->depth; i++) {
        finish_and_report(&executor->slots[i], error);
    }
    for (size_t i = executor->depth; i-- > 0;) {
        instance_destroy(&executor->slots[i].spare, error);
        instance_destroy(&executor->slots[i].main, error);
    }
    free(executor->slots);
    *executor = (Executor){0};
}

bool executor_replace(Executor *executor, const Job *job, const Choice *chosen, Error *error) {
    executor_settle(executor, NULL);
    Arrays bound = executor->slots[0].bound.host;
    bool is_bound = bound.shape != NULL;
    bound.shape = job->shape;
    Executor next;
    if (!executor_open(&next, job, chosen, true, error) ||
        (is_bound && !executor_bind(&next, &bound, error))) {
        executor_close(&next, error);
        return false;
    }
    next.issued = executor->issued;
    for (size_t i = 0; i < next.depth; i++) {
        next.slots[i].ticket = executor->slots[i].ticket;
        next.slots[i].error = executor->slots[i].error;
    }
    // What closing fails at has no bearing on the new one, unless the next call meets it too.
    executor_close(executor, &(Error){0});
    *executor = next;
    return true;
}

void executor_outlive_parent(Executor *executor) {
    for (size_t i = 0; i < executor->depth; i++) {
        ExecutorSlot *slot = &executor->slots[i];
        if (slot->state != IDLE) {
            error_set(&slot->error, ERROR_FAILED,
                      "the process forked while this execution was in flight; it ends only in the "
                      "parent");
        }
        slot->state = IDLE;
        slot->main.job.gpu = NULL;
        slot->spare = (Instance){0};
        executor->last = slot->last = &slot->main;
    }
}
