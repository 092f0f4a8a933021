// Runs a chosen strategy on whatever arrays come. The public API and the benchmark both execute
// through this. The job's GPU must be current.
#pragma once

#include "engine/choice.h"

typedef struct {
    struct ExecutorSlot *slots; // One for each execution that may be in flight.
    size_t depth;
    uint64_t issued;                // Tickets count from 1.
    const Instance *last;           // That ran the latest execution to be waited for.
    const char *frozen[MAX_ARRAYS]; // The inputs of the latest call.
} Executor;

// The job of one of the executions in flight, which share its threads and device memory.
Job executor_job(const Job *job);

// `job` comes from executor_job. A spare strategy takes the memory that the chosen one cannot.
// After a failure too, call executor_close.
bool executor_open(Executor *executor, const Job *job, const Choice *chosen, bool with_spare,
                   Error *error);
// Lets a strategy that computes on the CPU give way to the GPU, whose trial took this long.
bool executor_allow_fallback(Executor *executor, double gpu_element_s, Error *error);
// Waits for all, and reports a failure that nobody has been told of.
void executor_close(Executor *executor, Error *error);
// Goes on with another job and choice, but the same binding, tickets and failures. After a failure
// the executor is as it was.
bool executor_replace(Executor *executor, const Job *job, const Choice *chosen, Error *error);
// The chosen strategy's, in one of the slots.
Instance *executor_instance(const Executor *executor, size_t slot);

// These three first wait until nothing is in flight; failures are kept for those who wait for them.
// NULL unbinds. `constants` is the caller's name for them, or 0.
bool executor_run(Executor *executor, const Arrays *host, uint64_t constants, Error *error);
bool executor_bind(Executor *executor, const Arrays *host, Error *error);
bool executor_refresh(Executor *executor, Error *error);

// A strategy that needs no more of the host is queued by the caller, and any other runs in the
// thread pool.
bool executor_submit(Executor *executor, const Arrays *host, uint64_t constants, uint64_t *ticket,
                     Error *error);
// `ended_ns` may be NULL.
bool executor_wait(Executor *executor, uint64_t ticket, int64_t *ended_ns, Error *error);
// Waits for the executions that write what `host` uses or use what it writes; with NULL, for all.
void executor_settle(Executor *executor, const Arrays *host);

// After a failed call, whose frozen constants may not have been noted.
void executor_forget_frozen(Executor *executor);
// For a strategy on the CPU, in the child of a fork: fails what was in flight, and lets go of the
// GPU without a call to CUDA.
void executor_outlive_parent(Executor *executor);
