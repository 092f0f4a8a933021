// zero-copy: the kernel reads and writes pinned host memory across the link.
//
// There is one launch, no device memory, and nothing moves that the kernel does not use. But every
// pass over the data crosses the link again.
#include "pipeline/strategy.h"

typedef struct {
    Arrays mapped; // The host arrays, as the GPU addresses them.
    cudaStream_t stream;
} ZeroCopy;

static bool check(const Job *job, Needs *needs, Error *error) {
    (void)needs;
    return job->gpu->facts.maps_host_memory ||
           FAIL(error, ERROR_UNAVAILABLE, "the device cannot map host memory");
}

static bool setup(Instance *self, Error *error) {
    const Job *job = self->job;
    ZeroCopy *state = self->state;
    if (!storage_allocate(&self->host, job, PINNED_MEMORY, job->workload.elements, error)) {
        return false;
    }
    state->mapped = job->shape;
    for (size_t i = 0; i < job->shape.count; i++) {
        void *pointer = NULL;
        if (!CUDA_OK(error, cudaHostGetDevicePointer(&pointer, self->host.arrays.data[i], 0))) {
            return false;
        }
        state->mapped.data[i] = pointer;
    }
    return stream_create(&state->stream, error);
}

static bool run(Instance *self, Error *error) {
    const Job *job = self->job;
    const ZeroCopy *state = self->state;
    return job_launch(job, &state->mapped, 0, job->workload.elements, state->stream, error) &&
           CUDA_OK(error, cudaStreamSynchronize(state->stream));
}

static void teardown(Instance *self, Error *error) {
    stream_destroy(((const ZeroCopy *)self->state)->stream, error);
}

const Strategy zero_copy_strategy = {
    .state_size = sizeof(ZeroCopy),
    .check = check,
    .setup = setup,
    .run = run,
    .teardown = teardown,
};
