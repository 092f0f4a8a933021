// explicit and explicit-pinned: cudaMalloc, cudaMemcpy, launch, cudaMemcpy.
//
// The two differ only in where the host data lives. From malloc memory the driver has to pass each
// copy through pinned buffers of its own; from pinned memory the copy engine reads it directly.
#include "pipeline/strategy.h"

static bool check(const Job *job, Needs *needs, Error *error) {
    (void)error;
    needs->device_bytes = job_bytes(job);
    return true;
}

static bool setup(Instance *self, MemoryKind host_memory, Error *error) {
    const Job *job = self->job;
    Storage *device = self->state;
    self->device_bytes = job_bytes(job);
    return storage_allocate(&self->host, job, host_memory, job->workload.elements, error) &&
           storage_allocate(device, job, DEVICE_MEMORY, job->workload.elements, error);
}

static bool setup_pageable(Instance *self, Error *error) {
    return setup(self, PAGEABLE_MEMORY, error);
}

static bool setup_pinned(Instance *self, Error *error) {
    return setup(self, PINNED_MEMORY, error);
}

static bool prepare(Instance *self, int poison, Error *error) {
    const Storage *device = self->state;
    for (size_t i = device->arrays.inputs; i < device->arrays.count; i++) {
        if (!poison_device_buffer(&device->buffers[i], poison, error)) {
            return false;
        }
    }
    return true;
}

static bool copy(Copies copies, enum cudaMemcpyKind kind, Error *error) {
    for (size_t i = 0; i < copies.count; i++) {
        if (!CUDA_OK(error, cudaMemcpy(copies.to[i], copies.from[i], copies.bytes[i], kind))) {
            return false;
        }
    }
    return true;
}

// Everything is on the default stream, so each step waits for the one before.
static bool run(Instance *self, Error *error) {
    const Arrays *host = &self->host.arrays;
    const Arrays *device = &((const Storage *)self->state)->arrays;
    size_t elements = self->job->workload.elements;
    return phase_begin(&self->phases, UPLOAD, NULL, error) &&
           copy(input_copies(device, host, elements), cudaMemcpyHostToDevice, error) &&
           phase_begin(&self->phases, KERNEL, NULL, error) &&
           job_launch(self->job, device, 0, elements, NULL, error) &&
           phase_begin(&self->phases, DOWNLOAD, NULL, error) &&
           copy(output_copies(host, device, elements), cudaMemcpyDeviceToHost, error) &&
           phase_begin(&self->phases, PHASES_END, NULL, error);
}

static void teardown(Instance *self, Error *error) {
    CUDA_OK(error, cudaStreamSynchronize(NULL));
    storage_free(self->state, error);
}

const Strategy explicit_pageable_strategy = {
    .state_size = sizeof(Storage),
    .check = check,
    .setup = setup_pageable,
    .prepare = prepare,
    .run = run,
    .teardown = teardown,
};

const Strategy explicit_pinned_strategy = {
    .state_size = sizeof(Storage),
    .check = check,
    .setup = setup_pinned,
    .prepare = prepare,
    .run = run,
    .teardown = teardown,
};
