// explicit and explicit-pinned: cudaMalloc, cudaMemcpy, launch, cudaMemcpy.
//
// The two differ only in where the host data lives. From malloc memory the driver has to pass each
// copy through pinned buffers of its own; from pinned memory the copy engine reads it directly.
#include "explicit/explicit.h"

static Needs needs(const Job *job, const Tuning *tuning) {
    (void)tuning;
    return (Needs){.device_bytes = job_bytes(job) + queues_device_bytes(job, 1)};
}

static bool allocate_on_gpu(Buffer *buffer, size_t bytes, const Job *job, Error *error) {
    (void)job;
    void *data = NULL;
    bool ok = allocated(cudaMalloc(&data, bytes), "cudaMalloc", "device", bytes, error);
    *buffer = (Buffer){ok ? data : NULL, bytes, release_by_cuda_free};
    return ok;
}

static bool create(Instance *self, Error *error) {
    return arrays_allocate(self->state, &self->job, CUT, allocate_on_gpu, error) &&
           queues_create(&self->queues, &self->job, DEFAULT_STREAM, 1, true, error) &&
           queue_expect(&self->queues, 0, self->job.workload.elements, error);
}

static bool copy(const Arrays *to, const Arrays *from, Role roles, enum cudaMemcpyKind kind,
                 Error *error) {
    Copies copies = arrays_copies(to, from, roles);
    for (size_t i = 0; i < copies.count; i++) {
        if (!CUDA_OK(error, cudaMemcpy(copies.to[i], copies.from[i], copies.bytes[i], kind))) {
            return false;
        }
    }
    return true;
}

// Only the share that the host works on comes down and goes up again.
static bool give_the_host_a_turn(const Job *job, const Arrays *host, const Arrays *device,
                                 size_t done, Error *error) {
    Arrays here = job_host_share(job, host);
    Arrays there = job_host_share(job, device);
    if (!copy(&here, &there, ROLE_IN_PLACE, cudaMemcpyDeviceToHost, error)) {
        return false;
    }
    job_host_step(job, host, done);
    return copy(&there, &here, ROLE_IN_PLACE, cudaMemcpyHostToDevice, error);
}

static bool compute(Instance *self, const Arrays *host, const Arrays *device, Error *error) {
    const Job *job = &self->job;
    bool ok = queue_open(&self->queues, 0, error);
    for (size_t done = 0, next = 0; ok && done < workload_launches(&job->workload); done = next) {
        next = job_next_pause(job, done);
        ok = (done == 0 || give_the_host_a_turn(job, host, device, done, error)) &&
             queue_steps(&self->queues, 0, device, done, next, error);
    }
    return ok;
}

// Everything is on the default stream, so each step waits for the one before.
static bool execute(Instance *self, const Execution *execution, Error *error) {
    const Arrays *host = &execution->host;
    Arrays device = arrays_taking(*host, &((const OwnedArrays *)self->state)->arrays, CUT);
    bool reduces = self->job.shape->roles & ROLE_REDUCTION;
    return phase_begin(&self->phases, UPLOAD, NULL, error) &&
           copy(&device, host, UPLOADED, cudaMemcpyHostToDevice, error) &&
           phase_begin(&self->phases, KERNEL, NULL, error) && compute(self, host, &device, error) &&
           phase_begin(&self->phases, DOWNLOAD, NULL, error) &&
           copy(host, &device, DOWNLOADED, cudaMemcpyDeviceToHost, error) &&
           queue_close(&self->queues, 0, error) &&
           phase_begin(&self->phases, PHASES_END, NULL, error) &&
           (!reduces || queues_finish(&self->queues, host, error));
}

static bool reset(Instance *self, const Arrays *host, int poison, Error *error) {
    const OwnedArrays *device = self->state;
    bool ok = true;
    for (size_t i = host->shape->inputs; ok && i < host->shape->count; i++) {
        ok = device_fill(&device->buffers[i], poison, error);
    }
    return ok;
}

static void destroy(Instance *self, Error *error) {
    arrays_free(self->state, error);
}

#define EXPLICIT_FUNCTIONS                                                                         \
    .takes_any_memory = true, .needs = needs, .create = create, .execute = execute,                \
    .reset = reset, .destroy = destroy

const Strategy explicit_strategy = {STRATEGY_EXPLICIT, sizeof(OwnedArrays), allocate_malloc,
                                    EXPLICIT_FUNCTIONS};
const Strategy explicit_pinned_strategy = {STRATEGY_EXPLICIT_PINNED, sizeof(OwnedArrays),
                                           allocate_pinned, EXPLICIT_FUNCTIONS};
