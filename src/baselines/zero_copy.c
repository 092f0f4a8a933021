// zero-copy: the kernel reads and writes pinned host memory across the link, at the addresses that
// cudaPointerGetAttributes gave for it.
//
// There is one launch and nothing moves that the kernel does not use. But every pass over the data
// crosses the link again. Only constants and partial results are kept in device memory.
#include "baselines/baselines.h"

static bool check(const Job *job, Error *error) {
    return job_takes_host_pointers(job, error) &&
           (job->gpu->facts.maps_host_memory ||
            FAIL(error, ERROR_UNAVAILABLE, "the device cannot map host memory"));
}

static Needs needs(const Job *job, const Tuning *tuning) {
    (void)tuning;
    return (Needs){.device_bytes = queues_device_bytes(job, 1)};
}

static bool create(Instance *self, Error *error) {
    return queues_create(&self->queues, &self->job, 1, 1, true, error);
}

static bool execute(Instance *self, const Execution *execution, Error *error) {
    return launch_whole(&(Run){&self->queues, execution}, &execution->mapped, error) &&
           queues_finish(&self->queues, &execution->host, error);
}

const Strategy zero_copy_strategy = {.id = STRATEGY_ZERO_COPY,
                                     .allocate = allocate_pinned,
                                     .check = check,
                                     .needs = needs,
                                     .create = create,
                                     .execute = execute};
