// managed and managed-on-demand: cudaMallocManaged gives one pointer for both processors, and the
// driver moves the pages. `managed` tells it when and where; `managed-on-demand` leaves it to page
// faults.
#include "pipeline/strategy.h"

#include "base/format.h"

typedef struct {
    cudaStream_t stream;
} Managed;

static bool check_on_demand(const Job *job, Needs *needs, Error *error) {
    if (!managed_is_built) {
        return FAIL(error, ERROR_UNAVAILABLE, "built with -DMEMSTRAT_MANAGED=OFF");
    }
    if (!job->gpu->facts.managed_memory) {
        return FAIL(error, ERROR_UNAVAILABLE, "the device does not support managed memory");
    }
    // Oversubscription fails on some systems, and on the rest it measures eviction.
    needs->device_bytes = job_bytes(job);
    if (needs->device_bytes > job->free_device_bytes / 5 * 4) {
        return FAIL(error, ERROR_UNAVAILABLE,
                    "needs %s (%zu bytes), more than 80%% of the %s (%zu bytes) of free device "
                    "memory",
                    format_bytes(needs->device_bytes).text, needs->device_bytes,
                    format_bytes(job->free_device_bytes).text, job->free_device_bytes);
    }
    return true;
}

static bool check_prefetch(const Job *job, Needs *needs, Error *error) {
    return check_on_demand(job, needs, error) &&
           (job->gpu->facts.concurrent_managed_access ||
            FAIL(error, ERROR_UNAVAILABLE,
                 "prefetch needs concurrent managed access, which this device lacks (as on Windows "
                 "and WSL)"));
}

static bool setup_on_demand(Instance *self, Error *error) {
    const Job *job = self->job;
    Managed *state = self->state;
    self->device_bytes = job_bytes(job);
    return storage_allocate(&self->host, job, MANAGED_MEMORY, job->workload.elements, error) &&
           stream_create(&state->stream, error);
}

// A preferred location keeps the driver from settling pages on the host when it sees them go back
// and forth. ReadMostly would be wrong here: it leaves a copy on the GPU from one run to the next.
static bool setup_prefetch(Instance *self, Error *error) {
    int gpu = (int)self->job->gpu->facts.index;
    bool ok = setup_on_demand(self, error);
    for (size_t i = 0; ok && i < self->host.arrays.count; i++) {
        const Buffer *buffer = &self->host.buffers[i];
        ok = cuda_ok(error, managed_prefer(gpu, buffer->data, buffer->bytes), "cudaMemAdvise");
    }
    return ok;
}

// Queues the arrays from `first_array` on for `destination`.
static bool prefetch(Instance *self, size_t first_array, int destination, Error *error) {
    const Managed *state = self->state;
    for (size_t i = first_array; i < self->host.arrays.count; i++) {
        const Buffer *buffer = &self->host.buffers[i];
        cudaError_t code =
            managed_prefetch_to(destination, buffer->data, buffer->bytes, state->stream);
        if (!cuda_ok(error, code, "cudaMemPrefetchAsync")) {
            return false;
        }
    }
    return true;
}

// Every run must start with the data on the host. Over PCIe, writing the inputs is enough to bring
// them back; over a coherent link the CPU would write to them where they are.
static bool prepare(Instance *self, int poison, Error *error) {
    (void)poison; // The outputs exist once, and the driver poisons them on the host.
    const Managed *state = self->state;
    return !self->job->gpu->facts.concurrent_managed_access ||
           (prefetch(self, 0, cudaCpuDeviceId, error) &&
            CUDA_OK(error, cudaStreamSynchronize(state->stream)));
}

// The outputs go up too, although their contents do not matter: otherwise the kernel would fault on
// each of their pages. That is an upload which the copying strategies do not pay.
static bool run_prefetch(Instance *self, Error *error) {
    const Job *job = self->job;
    const Arrays *data = &self->host.arrays;
    cudaStream_t stream = ((const Managed *)self->state)->stream;
    return phase_begin(&self->phases, UPLOAD, stream, error) &&
           prefetch(self, 0, (int)job->gpu->facts.index, error) &&
           phase_begin(&self->phases, KERNEL, stream, error) &&
           job_launch(job, data, 0, job->workload.elements, stream, error) &&
           phase_begin(&self->phases, DOWNLOAD, stream, error) &&
           prefetch(self, data->inputs, cudaCpuDeviceId, error) &&
           phase_begin(&self->phases, PHASES_END, stream, error) &&
           CUDA_OK(error, cudaStreamSynchronize(stream));
}

static void read_every_page(const Buffer *buffer) {
    const volatile char *data = buffer->data;
    for (size_t at = 0; at < buffer->bytes; at += 4 * KIB) {
        (void)data[at];
    }
    (void)data[buffer->bytes - 1];
}

static bool run_on_demand(Instance *self, Error *error) {
    const Job *job = self->job;
    const Arrays *data = &self->host.arrays;
    cudaStream_t stream = ((const Managed *)self->state)->stream;
    if (!job_launch(job, data, 0, job->workload.elements, stream, error) ||
        !CUDA_OK(error, cudaStreamSynchronize(stream))) {
        return false;
    }
    // The results stay on the GPU until the host asks for them.
    for (size_t i = data->inputs; i < data->count; i++) {
        read_every_page(&self->host.buffers[i]);
    }
    return true;
}

static void teardown(Instance *self, Error *error) {
    stream_destroy(((const Managed *)self->state)->stream, error);
}

const Strategy managed_prefetch_strategy = {
    .state_size = sizeof(Managed),
    .check = check_prefetch,
    .setup = setup_prefetch,
    .prepare = prepare,
    .run = run_prefetch,
    .teardown = teardown,
};

const Strategy managed_on_demand_strategy = {
    .state_size = sizeof(Managed),
    .check = check_on_demand,
    .setup = setup_on_demand,
    .prepare = prepare,
    .run = run_on_demand,
    .teardown = teardown,
};
