#include "engine/strategy.h"

#include "base/format.h"

#include <stdlib.h>

Tuning strategy_fit(const Strategy *strategy, const Job *job, Tuning tuning) {
    tuning =
        tuning_only(tuning_overlaid(tuning, &job->settings.tuning), info_of(strategy)->options);
    return strategy->fit ? strategy->fit(job, tuning) : tuning;
}

Needs strategy_needs(const Strategy *strategy, const Job *job, const Tuning *tuning) {
    return strategy->needs ? strategy->needs(job, tuning) : (Needs){0};
}

bool has_room(size_t needed, size_t available, const char *memory, const char *source,
              Error *error) {
    return needed <= available ||
           FAIL(error, ERROR_UNAVAILABLE, "needs %s (%zu bytes) of %s memory; %s %s (%zu bytes)",
                format_bytes(needed).text, needed, memory, source, format_bytes(available).text,
                available);
}

bool strategy_check(const Strategy *strategy, const Job *job, const Tuning *tuning, Error *error) {
    size_t budget = job_device_budget(job);
    return (!strategy->check || strategy->check(job, error)) &&
           has_room(strategy_needs(strategy, job, tuning).device_bytes, budget, "device",
                    budget == job->settings.device_memory ? "the limit that was set is"
                                                          : "available is",
                    error);
}

bool instance_create(Instance *self, const Strategy *strategy, const Job *job, const Tuning *tuning,
                     Error *error) {
    *self = (Instance){
        .job = *job, .tuning = *tuning, .state = calloc(1, max_size(1, strategy->state_size))};
    if (!self->state) {
        return FAIL_NO_MEMORY(error);
    }
    self->strategy = strategy;
    return strategy->create(self, error) &&
           (!self->queues.job || info_of(strategy)->cuts ||
            queue_expect(&self->queues, 0, job->workload.elements, error));
}

bool instance_bind(Instance *self, const Execution *execution, Error *error) {
    constants_forget(&self->queues.constants);
    return (!execution || queues_load(&self->queues, execution, error)) &&
           (!self->strategy->bind || self->strategy->bind(self, execution, error));
}

static bool run(Instance *self, bool (*step)(Instance *, const Execution *, Error *),
                const Execution *execution, Error *error) {
    bool ok = queues_load(&self->queues, execution, error) && step(self, execution, error);
    phases_close_range(&self->phases);
    if (!ok) {
        queues_wait(&self->queues, error);
    }
    return ok;
}

bool instance_execute(Instance *self, const Execution *execution, Error *error) {
    return run(self, self->strategy->execute, execution, error);
}

bool instance_start(Instance *self, const Execution *execution, Error *error) {
    return run(self, self->strategy->start, execution, error);
}

bool instance_finish(Instance *self, const Execution *execution, Error *error) {
    bool ok = queues_finish(&self->queues, &execution->host, error);
    if (!ok) {
        queues_wait(&self->queues, error);
    }
    return ok;
}

void instance_destroy(Instance *self, Error *error) {
    queues_destroy(&self->queues, error);
    if (self->strategy && self->strategy->destroy) {
        self->strategy->destroy(self, error);
    }
    free(self->state);
    *self = (Instance){0};
}
