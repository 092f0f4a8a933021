// explicit: copy the inputs to the GPU, launch the kernel, and copy the outputs back.
//
//   malloc, cudaMalloc    cudaMemcpy    launch    cudaMemcpy
//
// Each step waits for the one before. From pageable memory the driver passes each copy through
// pinned buffers of its own. explicit-pinned is the same code on pinned memory, which the copy
// engine reads directly.
//
// A launch calls the pipeline's own function, such as that in workloads/vector_add/kernel.cu.
#include "explicit/explicit.h"

#include "staging/bounce_buffers.h"

// Allocate

static bool allocate_on_gpu(Buffer *buffer, size_t bytes, const Job *job, Error *error) {
    (void)job;
    void *data = NULL;
    bool ok = ALLOCATED(error, cudaMalloc(&data, bytes), "device", bytes);
    *buffer = (Buffer){ok ? data : NULL, bytes, release_by_cuda_free};
    return ok;
}

static bool create(Instance *self, Error *error) {
    size_t streams = self->job.pipeline->launches_from_caller ? 1 : DEFAULT_STREAM;
    return arrays_allocate(self->state, &self->job, CUT, allocate_on_gpu, error) &&
           queues_create(&self->queues, &self->job, streams, 1, true, error);
}

// Copy

static bool copy(const Run *run, const Arrays *to, const Arrays *from, Role roles, bool to_gpu,
                 Error *error) {
    Copies copies = arrays_copies(to, from, roles);
    enum cudaMemcpyKind kind = to_gpu ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    cudaStream_t stream = run->queues->streams[0];
    bool partly_pinned = run->execution->partly_pinned & roles;
    if (stream || partly_pinned) { // cudaMemcpy ignores the one, and refuses the other.
        return copy_and_wait(run->queues->job->gpu, &copies, partly_pinned, kind, stream, error);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < copies.count; i++) {
        ok = CUDA_OK(error, cudaMemcpy(copies.to[i], copies.from[i], copies.bytes[i], kind));
    }
    return ok;
}

// Copy, launch, copy

static bool execute(Instance *self, const Execution *execution, Error *error) {
    const Arrays *host = &execution->host;
    Arrays device = arrays_taking(*host, &((const OwnedArrays *)self->state)->arrays, CUT);
    Run run = {&self->queues, execution, copy};
    return begin_phase(self, UPLOAD, error) && copy(&run, &device, host, UPLOADED, true, error) &&
           begin_phase(self, KERNEL, error) && launch_whole(&run, &device, error) &&
           begin_phase(self, DOWNLOAD, error) &&
           copy(&run, host, &device, DOWNLOADED, false, error) &&
           begin_phase(self, PHASES_END, error) &&
           // The last cudaMemcpy has waited for everything but a reduction's result.
           (!(self->job.shape->roles & ROLE_REDUCTION) ||
            queues_finish(&self->queues, host, error));
}

// What memstrat needs besides; engine/strategy.h describes each.

static Needs needs(const Job *job, const Tuning *tuning) {
    (void)tuning;
    return (Needs){.device_bytes = job_bytes(job) + queues_device_bytes(job, 1)};
}

static bool reset(Instance *self, const Arrays *host, int poison, Error *error) {
    (void)host;
    return arrays_poison_outputs(self->state, poison, error);
}

static void destroy(Instance *self, Error *error) {
    arrays_free(self->state, error);
}

#define EXPLICIT_FUNCTIONS                                                                         \
    .takes_any_memory = true, .needs = needs, .create = create, .execute = execute,                \
    .reset = reset, .destroy = destroy

const Strategy explicit_strategy = {STRATEGY_EXPLICIT, sizeof(OwnedArrays), allocate_pageable,
                                    EXPLICIT_FUNCTIONS};
const Strategy explicit_pinned_strategy = {STRATEGY_EXPLICIT_PINNED, sizeof(OwnedArrays),
                                           allocate_pinned, EXPLICIT_FUNCTIONS};
