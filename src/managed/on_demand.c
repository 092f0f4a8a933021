// managed-on-demand and system: the kernel is launched on the host's pointers, and each page moves
// when a processor faults on it. The first needs cudaMallocManaged. The second takes pageable
// memory, which a GPU can reach through Linux's HMM or, on Grace Hopper, through the CPU's page
// tables.
#include "managed/managed.h"

#include "managed/hints.h"
#include "platform/gpu_clock.h"

// Twice the time within which the driver takes two migrations of a page for thrashing.
enum { THRASHING_PAUSE_NS = 1000000 };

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

// The driver counts a page's quick migrations over all runs, and at three it marks the page, to
// throttle or pin it. The pause keeps a run's first fault from counting. A small output still
// counts once a run, on its way back, and only a prefetch that really moves it takes the mark off.
static bool reset(Instance *self, const Arrays *host, int poison, Error *error) {
    bool ok =
        prefetch_and_wait(self, host, CUT, true, error) && managed_reset(self, host, poison, error);
    gpu_clock_sleep(THRASHING_PAUSE_NS);
    return ok;
}

#define ON_DEMAND_FUNCTIONS                                                                        \
    .needs = managed_needs, .create = create, .bind = managed_bind, .execute = execute,            \
    .reset = reset

const Strategy managed_on_demand_strategy = {STRATEGY_MANAGED_ON_DEMAND, sizeof(Hints),
                                             allocate_managed, .check = managed_check,
                                             ON_DEMAND_FUNCTIONS};
const Strategy system_strategy = {STRATEGY_SYSTEM, sizeof(Hints), allocate_pageable,
                                  .check = check_system, ON_DEMAND_FUNCTIONS};
