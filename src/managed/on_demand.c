// managed-on-demand and system: the kernel is launched on the host's pointers, and each page moves
// when a processor faults on it. The first needs cudaMallocManaged. The second takes pageable
// memory, which a GPU can reach through Linux's HMM or, on Grace Hopper, through the CPU's page
// tables.
#include "managed/managed.h"

#include "managed/hints.h"

static bool check_system(const Job *job, Error *error) {
    return managed_is_built(error) && job_takes_host_pointers(job, error) &&
           (job->gpu->facts.pageable_memory_access ||
            FAIL(error, ERROR_UNAVAILABLE,
                 "the GPU cannot reach pageable memory here; that needs Linux HMM or Grace "
                 "Hopper")) &&
           managed_check(job, error);
}

static bool create(Instance *self, Error *error) {
    hints_choose(self, false);
    pool_prepare(self->job.threads);
    return queues_create(&self->queues, &self->job, 1, 1, false, error);
}

static bool execute(Instance *self, const Execution *execution, Error *error) {
    const Arrays *data = &execution->host;
    if (!managed_advise(self, data, error) ||
        !launch_whole(&(Run){&self->queues, execution}, data, error) ||
        !queues_finish(&self->queues, data, error)) {
        return false;
    }
    // The results stay on the GPU until the host asks for them.
    Copies results = arrays_copies(data, data, DOWNLOADED);
    for (size_t i = 0; i < results.count; i++) {
        read_through(self->job.threads, results.to[i], results.bytes[i], 4 * KIB);
    }
    return true;
}

#define ON_DEMAND_FUNCTIONS                                                                        \
    .needs = managed_needs, .create = create, .bind = managed_bind, .execute = execute,            \
    .reset = managed_reset

const Strategy managed_on_demand_strategy = {STRATEGY_MANAGED_ON_DEMAND, sizeof(Hints),
                                             allocate_managed, .check = managed_check,
                                             ON_DEMAND_FUNCTIONS};
const Strategy system_strategy = {STRATEGY_SYSTEM, sizeof(Hints), allocate_pageable,
                                  .check = check_system, ON_DEMAND_FUNCTIONS};
