// managed: one pointer serves both processors, and the driver moves its pages. Prefetching tells it
// when to move them, so that neither side stops for page faults.
//
//   cudaMallocManaged    cudaMemPrefetchAsync    launch    cudaMemPrefetchAsync    wait
//
// on_demand.c does without the prefetches, managed_streams.c overlaps them with the kernel, and
// hints.c spares the outputs their upload.
//
// A launch calls the pipeline's own function, such as that in workloads/vector_add/kernel.cu.
#include "managed/managed.h"

#include "managed/hints.h"

// Allocate

bool allocate_managed(Buffer *buffer, size_t bytes, const Job *job, Error *error) {
    (void)job;
    void *data = NULL;
    bool ok = managed_is_built(error);
#if MEMSTRAT_MANAGED
    ok = ok &&
         ALLOCATED(error, cudaMallocManaged(&data, bytes, cudaMemAttachGlobal), "managed", bytes);
#endif
    *buffer = (Buffer){ok ? data : NULL, bytes, release_by_cuda_free};
    return ok;
}

static bool create(Instance *self, Error *error) {
    hints_choose(self, true);
    return queues_create(&self->queues, &self->job, 1, 1, false, error);
}

// Prefetch

bool prefetch(const Job *job, const char *data, size_t bytes, bool to_gpu, cudaStream_t stream,
              Error *error) {
#if CUDART_VERSION >= 13000
    return bytes == 0 ||
           MANAGED_OK(error, cudaMemPrefetchAsync(data, bytes, location(job, to_gpu), 0, stream));
#else
    return bytes == 0 ||
           MANAGED_OK(error, cudaMemPrefetchAsync(data, bytes, location(job, to_gpu), stream));
#endif
}

static bool move(const Run *run, const Arrays *to, const Arrays *from, Role roles, bool to_gpu,
                 Error *error) {
    const Instance *self = run->context;
    cudaStream_t stream = self->queues.streams[0];
    bool ok = true;
    for (size_t i = 0; ok && i < to->shape->count; i++) {
        const Array *array = &to->shape->arrays[i];
        size_t bytes = array->role & roles ? array_bytes(array, from->count) : 0;
        ok = to_gpu && array->role == ROLE_OUT
                 ? prefetch_output(self, to->data[i], bytes, stream, error)
                 : prefetch(&self->job, to->data[i], bytes, to_gpu, stream, error);
    }
    return ok;
}

// Prefetch all the arrays, launch, prefetch the outputs back, wait

static bool execute(Instance *self, const Execution *execution, Error *error) {
    const Arrays *data = &execution->host; // For the GPU too.
    Run run = {&self->queues, execution, move, self};
    bool ok = managed_advise(self, data, error) && begin_phase(self, UPLOAD, error) &&
              move(&run, data, data, CUT, true, error) && begin_phase(self, KERNEL, error) &&
              launch_whole(&run, data, error) && begin_phase(self, DOWNLOAD, error) &&
              move(&run, data, data, DOWNLOADED, false, error) &&
              begin_phase(self, PHASES_END, error) &&
              CUDA_OK(error, cudaStreamSynchronize(self->queues.streams[0]));
    if (ok) {
        queues_combine(&self->queues, data);
    }
    return ok;
}

// What memstrat needs besides; engine/strategy.h and managed.h describe each.

bool prefetch_output(const Instance *self, char *data, size_t bytes, cudaStream_t stream,
                     Error *error) {
    Share spared = {0};
    return hints_spare_output(self, data, bytes, stream, &spared, error) &&
           prefetch(&self->job, data, spared.first, true, stream, error) &&
           prefetch(&self->job, data + spared.first + spared.count,
                    bytes - spared.first - spared.count, true, stream, error);
}

bool prefetch_and_wait(Instance *self, const Arrays *data, Role roles, bool to_gpu, Error *error) {
    return !self->job.gpu->facts.concurrent_managed_access ||
           (move(&(Run){.context = self}, data, data, roles, to_gpu, error) &&
            queues_wait(&self->queues, error));
}

bool managed_advise(Instance *self, const Arrays *data, Error *error) {
    bool has_new_constant = false;
    return hints_give(self, data, &has_new_constant, error) &&
           (!has_new_constant || prefetch_and_wait(self, data, ROLE_CONSTANT, true, error));
}

bool managed_bind(Instance *self, const Execution *execution, Error *error) {
    ((Hints *)self->state)->advised = (Arrays){0};
    return !execution || managed_advise(self, &execution->host, error);
}

// Every run must start with the data on the host. Over PCIe, writing the inputs is enough to bring
// them back; over a coherent link the CPU would write to them where they are.
bool managed_reset(Instance *self, const Arrays *host, int poison, Error *error) {
    (void)poison; // The outputs exist once, and are poisoned on the host.
    return prefetch_and_wait(self, host, CUT, false, error);
}

const Strategy managed_strategy = {
    .id = STRATEGY_MANAGED,
    .state_size = sizeof(Hints),
    .allocate = allocate_managed,
    .check = managed_check_prefetch,
    .needs = managed_needs,
    .create = create,
    .bind = managed_bind,
    .execute = execute,
    .reset = managed_reset,
};
