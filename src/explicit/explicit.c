// explicit and explicit-pinned: cudaMalloc, cudaMemcpy, launch, cudaMemcpy.
//
// The two differ only in where the host data lives. From pageable memory the driver has to pass
// each copy through pinned buffers of its own; from pinned memory the copy engine reads it
// directly.
#include "explicit/explicit.h"

#include "platform/copies.h"
#include "staging/bounce_buffers.h"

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
    size_t streams = self->job.pipeline->launches_from_caller ? 1 : DEFAULT_STREAM;
    return arrays_allocate(self->state, &self->job, CUT, allocate_on_gpu, error) &&
           queues_create(&self->queues, &self->job, streams, 1, true, error) &&
           queue_expect(&self->queues, 0, self->job.workload.elements, error);
}

typedef struct {
    const Instance *self;
    Role partly_pinned;
} Copying;

static bool copy(const Copying *copying, const Arrays *to, const Arrays *from, Role roles,
                 enum cudaMemcpyKind kind, Error *error) {
    Copies copies = arrays_copies(to, from, roles);
    cudaStream_t stream = copying->self->queues.streams[0];
    if (copying->partly_pinned & roles) {
        return stage_once(copying->self->job.gpu, &copies, kind, stream, error);
    }
    if (stream) { // Such a stream would not wait for a cudaMemcpy.
        return copy_each(&copies, kind, 0, stream, error) &&
               CUDA_OK(error, cudaStreamSynchronize(stream));
    }
    for (size_t i = 0; i < copies.count; i++) {
        if (!CUDA_OK(error, cudaMemcpy(copies.to[i], copies.from[i], copies.bytes[i], kind))) {
            return false;
        }
    }
    return true;
}

static bool move_share(void *copying, const Arrays *to, const Arrays *from, bool to_gpu,
                       Error *error) {
    return copy(copying, to, from, ROLE_IN_PLACE,
                to_gpu ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost, error);
}

// Everything is on one stream, usually the default one, so each step waits for the one before.
static bool execute(Instance *self, const Execution *execution, Error *error) {
    const Arrays *host = &execution->host;
    Arrays device = arrays_taking(*host, &((const OwnedArrays *)self->state)->arrays, CUT);
    Copying copying = {self, execution->partly_pinned};
    cudaStream_t stream = self->queues.streams[0];
    bool reduces = self->job.shape->roles & ROLE_REDUCTION;
    return phase_begin(&self->phases, UPLOAD, stream, error) &&
           copy(&copying, &device, host, UPLOADED, cudaMemcpyHostToDevice, error) &&
           phase_begin(&self->phases, KERNEL, stream, error) &&
           queue_with_host_turns(&self->queues, host, &device, move_share, &copying, error) &&
           phase_begin(&self->phases, DOWNLOAD, stream, error) &&
           copy(&copying, host, &device, DOWNLOADED, cudaMemcpyDeviceToHost, error) &&
           queue_close(&self->queues, 0, error) &&
           phase_begin(&self->phases, PHASES_END, stream, error) &&
           (!reduces || queues_finish(&self->queues, host, error));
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
