// managed: the driver is told when to move the pages of unified memory, and where. The inputs go
// up, the kernel runs, and the outputs come down. unified.c has the calls.
#include "managed/managed.h"

#include "managed/unified.h"

static bool create(Instance *self, Error *error) {
    unified_choose_hints(self, true);
    return queues_create(&self->queues, &self->job, 1, 1, false, error) &&
           queue_expect(&self->queues, 0, self->job.workload.elements, error);
}

static bool bring_up(Instance *self, const Arrays *data, cudaStream_t stream, Error *error) {
    Copies outputs = arrays_copies(data, data, ROLE_OUT);
    bool ok = prefetch_arrays(&self->job, data, UPLOADED, true, stream, error);
    for (size_t i = 0; ok && i < outputs.count; i++) {
        ok = make_room_for_output(self, outputs.to[i], outputs.bytes[i], stream, error);
    }
    return ok;
}

static bool move_share(void *context, const Arrays *to, const Arrays *from, bool to_gpu,
                       Error *error) {
    (void)from; // Unified memory has one address on both sides.
    const Instance *self = context;
    return prefetch_arrays(&self->job, to, ROLE_IN_PLACE, to_gpu, self->queues.streams[0], error);
}

static bool execute(Instance *self, const Execution *execution, Error *error) {
    const Job *job = &self->job;
    const Arrays *data = &execution->host;
    cudaStream_t stream = self->queues.streams[0];
    return unified_advise(self, data, error) && phase_begin(&self->phases, UPLOAD, stream, error) &&
           bring_up(self, data, stream, error) &&
           phase_begin(&self->phases, KERNEL, stream, error) &&
           queue_with_host_turns(&self->queues, data, data, move_share, self, error) &&
           phase_begin(&self->phases, DOWNLOAD, stream, error) &&
           prefetch_arrays(job, data, DOWNLOADED, false, stream, error) &&
           queue_close(&self->queues, 0, error) &&
           phase_begin(&self->phases, PHASES_END, stream, error) &&
           queues_finish(&self->queues, data, error);
}

const Strategy managed_strategy = {
    .id = STRATEGY_MANAGED,
    .state_size = sizeof(Unified),
    .allocate = allocate_managed,
    .check = unified_check_prefetch,
    .needs = unified_needs,
    .create = create,
    .bind = unified_bind,
    .execute = execute,
    .reset = unified_reset,
};
