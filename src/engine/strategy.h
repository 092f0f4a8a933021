// A strategy is a table of functions that works on buffers which it is handed:
//
//   check, then propose or tune, then create, { bind, execute }..., destroy
//
// Its name, options and description are in base/strategies.c, which needs no CUDA.
#pragma once

#include "engine/execution.h"
#include "engine/owned_arrays.h"
#include "engine/phases.h"
#include "engine/queues.h"

typedef struct Strategy Strategy;
typedef struct Shortlist Shortlist;
typedef struct Trials Trials;

typedef struct {
    size_t device_bytes;
    size_t extra_host_bytes; // Beyond the data itself.
} Needs;

// A strategy that has been created for a job. It points into itself, so it cannot be copied.
typedef struct {
    const Strategy *strategy; // NULL while there is nothing to destroy.
    Job job;
    Tuning tuning;
    void *state; // The strategy's own: Strategy.state_size bytes, zeroed.
    Queues queues;
    Phases phases;
    const char *hints;  // What the driver is told about managed memory, for the record.
    bool discards;      // It destroys what the outputs held, poison included,
    bool keeps_outputs; // unless a check sets this.
} Instance;

// A plan and the benchmark call these alike. Only `allocate`, `create` and `execute` are required.
struct Strategy {
    StrategyId id;
    size_t state_size;
    Allocate allocate; // The host memory that it is meant for, which the benchmark and trials use.
    bool takes_any_memory;

    // The planner calls these five, before there is an instance.
    // Can it take this job on this machine? If not, ERROR_UNAVAILABLE says why.
    bool (*check)(const Job *job, Error *error);
    // Completes a tuning and makes it legal for the job. What the user asked for is already in it.
    Tuning (*fit)(const Job *job, Tuning tuning);
    Needs (*needs)(const Job *job, const Tuning *tuning);
    // Lists the tunings worth a trial, the best guess first.
    void (*propose)(const Job *job, Shortlist *list);
    // In place of a race between the proposals, for a strategy whose trials depend on each other.
    bool (*tune)(Trials *trials, double budget_s, Tuning *tuning, double *seconds, Error *error);

    // Allocates device memory and streams, once and untimed.
    bool (*create)(Instance *self, Error *error);
    // Gets ready for buffers that will be used often. NULL undoes that.
    bool (*bind)(Instance *self, const Execution *execution, Error *error);
    // What is timed. It returns when the whole output is in host memory, and allocates nothing.
    bool (*execute)(Instance *self, const Execution *execution, Error *error);
    // For a submit: queues all that `execute` does but its last wait, if it needs no more of the
    // host.
    bool (*start)(Instance *self, const Execution *execution, Error *error);
    // Before each run of the benchmark: leaves nothing on the GPU that would help that run or hide
    // its mistakes.
    bool (*reset)(Instance *self, const Arrays *host, int poison, Error *error);
    // Accepts a partial `create`. The streams are idle.
    void (*destroy)(Instance *self, Error *error);
};

static inline const StrategyInfo *info_of(const Strategy *strategy) {
    return &strategy_list[strategy->id];
}

// For a strategy whose phases follow each other on its first stream.
static inline bool begin_phase(Instance *self, Lane phase, Error *error) {
    return phase_begin(&self->phases, phase, self->queues.streams[0], error);
}

// With what the user asked for laid over it, and fitted.
Tuning strategy_fit(const Strategy *strategy, const Job *job, Tuning tuning);
Needs strategy_needs(const Strategy *strategy, const Job *job, const Tuning *tuning);
// Its own check, and whether the tuning's device memory is within the job's budget.
bool strategy_check(const Strategy *strategy, const Job *job, const Tuning *tuning, Error *error);
bool has_room(size_t needed, size_t available, const char *memory, const char *source,
              Error *error);

// After a failure too, call instance_destroy.
bool instance_create(Instance *self, const Strategy *strategy, const Job *job, const Tuning *tuning,
                     Error *error);
bool instance_bind(Instance *self, const Execution *execution, Error *error);
// After a failure nothing is left running, so the instance can be used again.
bool instance_execute(Instance *self, const Execution *execution, Error *error);
// The same in two halves, where the strategy has `start`. Only a start that succeeded is finished.
bool instance_start(Instance *self, const Execution *execution, Error *error);
bool instance_finish(Instance *self, const Execution *execution, Error *error);
void instance_destroy(Instance *self, Error *error);
