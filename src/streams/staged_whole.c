#include "streams/staged_whole.h"

bool whole_create(Instance *self, Error *error) {
    const Job *job = &self->job;
    Whole *state = self->state;
    return arrays_allocate(&state->device, job, CUT, allocate_device, error) &&
           bounce_create(&state->bounce, job->gpu, self->tuning.threads, job_bytes(job), error) &&
           queues_create(&self->queues, job, 1, 1, true, error) &&
           queue_expect(&self->queues, 0, job->workload.elements, error);
}

static bool copy(const Run *run, const Arrays *to, const Arrays *from, Role roles, bool to_gpu,
                 Error *error) {
    Instance *self = run->context;
    Copies copies = arrays_copies(to, from, roles);
    return bounce_copy(&((Whole *)self->state)->bounce, &copies,
                       to_gpu ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost,
                       self->queues.streams[0], job_threads_now(&self->job, self->tuning.threads),
                       error);
}

bool whole_execute(Instance *self, const Execution *execution, Error *error) {
    const Arrays *host = &execution->host;
    Arrays device = arrays_taking(*host, &((const Whole *)self->state)->device.arrays, CUT);
    Run run = {&self->queues, execution, copy, self};
    return copy(&run, &device, host, UPLOADED, true, error) && launch_whole(&run, &device, error) &&
           copy(&run, host, &device, DOWNLOADED, false, error) &&
           queues_finish(&self->queues, host, error);
}

void whole_destroy(Instance *self, Error *error) {
    Whole *state = self->state;
    bounce_destroy(&state->bounce, error);
    arrays_free(&state->device, error);
}
