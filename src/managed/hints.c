#include "managed/hints.h"

#include "base/format.h"

// The largest page of any host. Discarding works on whole pages, which may hold other data.
#define MAX_PAGE (64 * KIB)

bool managed_is_built(Error *error) {
    return MEMSTRAT_MANAGED || FAIL(error, ERROR_UNAVAILABLE, "built with -DMEMSTRAT_MANAGED=OFF");
}

bool managed_check(const Job *job, Error *error) {
    if (!managed_is_built(error)) {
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

bool managed_check_prefetch(const Job *job, Error *error) {
    return managed_check(job, error) && (job->gpu->facts.concurrent_managed_access ||
                                         FAIL(error, ERROR_UNAVAILABLE,
                                              "prefetch needs concurrent managed access, which "
                                              "this device lacks (as on Windows and WSL)"));
}

Needs managed_needs(const Job *job, const Tuning *tuning) {
    return (Needs){.device_bytes = job_bytes(job) +
                                   queues_device_bytes(job, tuning->streams ? tuning->streams : 1)};
}

// Without discarding, an output that is written once is best left on the host. One that is written
// again and again is worth its upload.
void hints_choose(Instance *self, bool prefetches) {
    static const char *const names[][2] = {
        {"none", "ReadMostly"},
        {"prefetch", "prefetch, ReadMostly"},
        {"prefetch, discard", "prefetch, discard, ReadMostly"},
        {"prefetch, AccessedBy", "prefetch, AccessedBy, ReadMostly"},
    };
    const Job *job = &self->job;
    Hints *state = self->state;
    bool spares = prefetches && (job->shape->roles & ROLE_OUT);
    self->discards = spares && job->gpu->discards;
    state->outputs_stay_home = spares && !self->discards && workload_launches(&job->workload) == 1;
    bool duplicates =
        (job->shape->roles & ROLE_CONSTANT) && job->gpu->facts.concurrent_managed_access;
    self->hints = names[prefetches + self->discards + 2 * state->outputs_stay_home][duplicates];
}

static bool advise_output(const Job *job, char *data, size_t bytes, Error *error) {
    return MANAGED_OK(error, cudaMemAdvise(data, bytes, cudaMemAdviseSetPreferredLocation,
                                           location(job, false))) &&
           MANAGED_OK(error,
                      cudaMemAdvise(data, bytes, cudaMemAdviseSetAccessedBy, location(job, true)));
}

// A read-mostly array keeps a copy on the GPU until the host writes to it, so a constant moves
// once.
bool hints_give(Instance *self, const Arrays *host, bool *has_new_constant, Error *error) {
    Hints *state = self->state;
    bool ok = true;
    for (size_t i = 0; ok && i < host->shape->count; i++) {
        const Array *array = &host->shape->arrays[i];
        size_t bytes = array_bytes(array, host->count);
        bool moved = host->data[i] != state->advised.data[i];
        if (array->role == ROLE_CONSTANT && moved) {
            *has_new_constant = true;
            ok = !self->job.gpu->facts.concurrent_managed_access ||
                 MANAGED_OK(error, cudaMemAdvise(host->data[i], bytes, cudaMemAdviseSetReadMostly,
                                                 location(&self->job, true)));
        } else if (array->role == ROLE_OUT && state->outputs_stay_home &&
                   (moved || host->count > state->advised.count)) {
            ok = advise_output(&self->job, host->data[i], bytes, error);
        }
    }
    state->advised = ok ? *host : (Arrays){0};
    return ok;
}

bool hints_spare_output(const Instance *self, char *data, size_t bytes, cudaStream_t stream,
                        Share *spared, Error *error) {
    *spared = (Share){0, ((const Hints *)self->state)->outputs_stay_home ? bytes : 0};
#if CUDART_VERSION >= 13000
    size_t head = min_size(bytes, -(uintptr_t)data % MAX_PAGE);
    size_t inner = (bytes - head) / MAX_PAGE * MAX_PAGE;
    if (self->discards && !self->keeps_outputs && inner > 0) {
        void *pages = data + head;
        struct cudaMemLocation gpu = location(&self->job, true);
        size_t from_the_first = 0;
        *spared = (Share){head, inner};
        return MANAGED_OK(error, cudaMemDiscardAndPrefetchBatchAsync(
                                     &pages, &inner, 1, &gpu, &from_the_first, 1, 0, stream));
    }
#endif
    (void)data, (void)stream, (void)error;
    return true;
}
