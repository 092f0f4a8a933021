// managed-on-demand and system: the kernel is launched on the host's pointers, and each page moves
// when a processor faults on it. The first needs cudaMallocManaged. The second takes pageable
// memory, which a GPU can reach through Linux's HMM or, on Grace Hopper, through the CPU's page
// tables.
#include "managed/managed.h"

#include "managed/unified.h"

static bool check_system(const Job *job, Error *error) {
    return unified_check_built(error) && job_takes_host_pointers(job, error) &&
           (job->gpu->facts.pageable_memory_access ||
            FAIL(error, ERROR_UNAVAILABLE,
                 "the GPU cannot reach pageable memory here; that needs Linux HMM or Grace "
                 "Hopper")) &&
           unified_check(job, error);
}

static bool create(Instance *self, Error *error) {
    unified_choose_hints(self, false);
    pool_prepare(self->job.threads);
    return queues_create(&self->queues, &self->job, 1, 1, false, error) &&
           queue_expect(&self->queues, 0, self->job.workload.elements, error);
}

static bool execute(Instance *self, const Execution *execution, Error *error) {
    const Arrays *data = &execution->host;
    if (!unified_advise(self, data, error) ||
        !queue_run_in_place(&self->queues, data, data, error)) {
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
    .needs = unified_needs, .create = create, .bind = unified_bind, .execute = execute,            \
    .reset = unified_reset

const Strategy managed_on_demand_strategy = {STRATEGY_MANAGED_ON_DEMAND, sizeof(Unified),
                                             allocate_managed, .check = unified_check,
                                             ON_DEMAND_FUNCTIONS};
const Strategy system_strategy = {STRATEGY_SYSTEM, sizeof(Unified), allocate_pageable,
                                  .check = check_system, ON_DEMAND_FUNCTIONS};
