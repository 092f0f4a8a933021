#include "managed/unified.h"

#include "base/format.h"

// The largest page of any host. Discarding works on whole pages, which may hold other data.
#define MAX_PAGE (64 * KIB)

// A build without unified memory holds none of its calls.
#define HINT_OK(error, call)                                                                       \
    (MEMSTRAT_MANAGED ? cuda_ok(error, call, #call) : unified_check_built(error))

bool unified_check_built(Error *error) {
    return MEMSTRAT_MANAGED || FAIL(error, ERROR_UNAVAILABLE, "built with -DMEMSTRAT_MANAGED=OFF");
}

bool allocate_managed(Buffer *buffer, size_t bytes, const Job *job, Error *error) {
    (void)job;
    void *data = NULL;
    bool ok = unified_check_built(error);
#if MEMSTRAT_MANAGED
    ok = ok && allocated(cudaMallocManaged(&data, bytes, cudaMemAttachGlobal), "cudaMallocManaged",
                         "managed", bytes, error);
#endif
    *buffer = (Buffer){ok ? data : NULL, bytes, release_by_cuda_free};
    return ok;
}

bool unified_check(const Job *job, Error *error) {
    if (!unified_check_built(error)) {
        return false;
    }
    if (!job->gpu->facts.managed_memory) {
        return FAIL(error, ERROR_UNAVAILABLE, "the device does not support managed memory");
    }
    if (job->workload.in_flight > 1 && !job->gpu->facts.concurrent_managed_access) {
        return FAIL(error, ERROR_UNAVAILABLE,
                    "on this device the host cannot touch one frame's managed memory while another "
                    "is in flight");
    }
    // Oversubscription fails on some systems, and on the rest it measures eviction.
    size_t bytes = job_bytes(job);
    return bytes <= job->free_device_bytes / 5 * 4 ||
           FAIL(error, ERROR_UNAVAILABLE,
                "needs %s (%zu bytes), more than 80%% of the %s (%zu bytes) of free device memory",
                format_bytes(bytes).text, bytes, format_bytes(job->free_device_bytes).text,
                job->free_device_bytes);
}

bool unified_check_prefetch(const Job *job, Error *error) {
    return unified_check(job, error) && (job->gpu->facts.concurrent_managed_access ||
                                         FAIL(error, ERROR_UNAVAILABLE,
                                              "prefetch needs concurrent managed access, which "
                                              "this device lacks (as on Windows and WSL)"));
}

Needs unified_needs(const Job *job, const Tuning *tuning) {
    return (Needs){.device_bytes = job_bytes(job) +
                                   queues_device_bytes(job, tuning->streams ? tuning->streams : 1)};
}

#if CUDART_VERSION >= 13000
static struct cudaMemLocation place(const Job *job, bool gpu) {
    return (struct cudaMemLocation){.type =
                                        gpu ? cudaMemLocationTypeDevice : cudaMemLocationTypeHost,
                                    .id = gpu ? (int)job->gpu->facts.index : 0};
}
#else
static int place(const Job *job, bool gpu) {
    return gpu ? (int)job->gpu->facts.index : cudaCpuDeviceId;
}
#endif

bool prefetch(const Job *job, const char *data, size_t bytes, bool to_gpu, cudaStream_t stream,
              Error *error) {
#if CUDART_VERSION >= 13000
    return bytes == 0 ||
           HINT_OK(error, cudaMemPrefetchAsync(data, bytes, place(job, to_gpu), 0, stream));
#else
    return bytes == 0 ||
           HINT_OK(error, cudaMemPrefetchAsync(data, bytes, place(job, to_gpu), stream));
#endif
}

bool prefetch_arrays(const Job *job, const Arrays *arrays, Role roles, bool to_gpu,
                     cudaStream_t stream, Error *error) {
    Copies spans = arrays_copies(arrays, arrays, roles);
    bool ok = true;
    for (size_t i = 0; ok && i < spans.count; i++) {
        ok = prefetch(job, spans.to[i], spans.bytes[i], to_gpu, stream, error);
    }
    return ok;
}

// Without discarding, an output that is written once is best left on the host. One that is written
// again and again is worth its upload.
void unified_choose_hints(Instance *self, bool prefetches) {
    static const char *const names[][2] = {
        {"none", "ReadMostly"},
        {"prefetch", "prefetch, ReadMostly"},
        {"prefetch, discard", "prefetch, discard, ReadMostly"},
        {"prefetch, AccessedBy", "prefetch, AccessedBy, ReadMostly"},
    };
    const Job *job = &self->job;
    Unified *state = self->state;
    bool spares = prefetches && (job->shape->roles & ROLE_OUT);
    self->discards = spares && job->gpu->discards;
    state->outputs_stay_home = spares && !self->discards && workload_launches(&job->workload) == 1;
    bool duplicates =
        (job->shape->roles & ROLE_CONSTANT) && job->gpu->facts.concurrent_managed_access;
    self->hints = names[prefetches + self->discards + 2 * state->outputs_stay_home][duplicates];
}

// A read-mostly array keeps a copy on the GPU until the host writes to it, so a constant moves
// once.
static bool advise_constant(const Instance *self, char *data, size_t bytes, Error *error) {
    const Job *job = &self->job;
    return !job->gpu->facts.concurrent_managed_access ||
           (HINT_OK(error,
                    cudaMemAdvise(data, bytes, cudaMemAdviseSetReadMostly, place(job, true))) &&
            prefetch(job, data, bytes, true, self->queues.streams[0], error) &&
            queues_wait(&self->queues, error));
}

static bool advise_output(const Job *job, char *data, size_t bytes, Error *error) {
    return HINT_OK(error, cudaMemAdvise(data, bytes, cudaMemAdviseSetPreferredLocation,
                                        place(job, false))) &&
           HINT_OK(error, cudaMemAdvise(data, bytes, cudaMemAdviseSetAccessedBy, place(job, true)));
}

bool unified_advise(Instance *self, const Arrays *host, Error *error) {
    Unified *state = self->state;
    bool ok = true;
    for (size_t i = 0; ok && i < host->shape->count; i++) {
        const Array *array = &host->shape->arrays[i];
        size_t bytes = array_bytes(array, host->count);
        bool moved = host->data[i] != state->advised.data[i];
        if (array->role == ROLE_CONSTANT && moved) {
            ok = advise_constant(self, host->data[i], bytes, error);
        } else if (array->role == ROLE_OUT && state->outputs_stay_home &&
                   (moved || host->count > state->advised.count)) {
            ok = advise_output(&self->job, host->data[i], bytes, error);
        }
    }
    state->advised = ok ? *host : (Arrays){0};
    return ok;
}

bool make_room_for_output(const Instance *self, char *data, size_t bytes, cudaStream_t stream,
                          Error *error) {
    const Job *job = &self->job;
    if (((const Unified *)self->state)->outputs_stay_home) {
        return true;
    }
#if CUDART_VERSION >= 13000
    size_t head = min_size(bytes, -(uintptr_t)data % MAX_PAGE);
    size_t inner = (bytes - head) / MAX_PAGE * MAX_PAGE;
    if (self->discards && !self->keeps_outputs && inner > 0) {
        void *pages = data + head;
        struct cudaMemLocation gpu = place(job, true);
        size_t from_the_first = 0;
        return HINT_OK(error, cudaMemDiscardAndPrefetchBatchAsync(&pages, &inner, 1, &gpu,
                                                                  &from_the_first, 1, 0, stream)) &&
               prefetch(job, data, head, true, stream, error) &&
               prefetch(job, data + head + inner, bytes - head - inner, true, stream, error);
    }
#endif
    return prefetch(job, data, bytes, true, stream, error);
}

bool unified_bind(Instance *self, const Execution *execution, Error *error) {
    ((Unified *)self->state)->advised = (Arrays){0};
    return !execution || unified_advise(self, &execution->host, error);
}

// Every run must start with the data on the host. Over PCIe, writing the inputs is enough to bring
// them back; over a coherent link the CPU would write to them where they are.
bool unified_reset(Instance *self, const Arrays *host, int poison, Error *error) {
    (void)poison; // The outputs exist once, and are poisoned on the host.
    return !self->job.gpu->facts.concurrent_managed_access ||
           (prefetch_arrays(&self->job, host, CUT, false, self->queues.streams[0], error) &&
            queues_wait(&self->queues, error));
}
