#include "engine/constants.h"

#include "platform/shares.h"
#include "platform/tasks.h"

#include <string.h>

// As much as staging pins. A staged upload of more is about as quick as a comparison.
#define MAX_KEPT_BYTES (64 * MIB)
#define COMPARED_AT_ONCE (64 * KIB)

// Without pinned memory every execution uploads them through the driver, which is only slower.
bool constants_create(Constants *constants, const Job *job, Error *error) {
    const Shape *shape = job->shape;
    size_t bytes = whole_bytes(shape, ROLE_CONSTANT);
    bool may_change = false;
    for (size_t i = 0; i < shape->inputs; i++) {
        may_change |= shape->arrays[i].role == ROLE_CONSTANT && !shape->arrays[i].frozen;
    }
    constants->job = job;
    Error why = {0};
    if (may_change && bytes <= MAX_KEPT_BYTES) {
        pool_prepare(threads_for_bytes(job->threads, 2 * bytes));
        pinned_allocate(&constants->kept, bytes, job->gpu, job->threads, &why);
    } else if (may_change &&
               !bounce_create(&constants->bounce, job->gpu, job->threads, bytes, &why)) {
        bounce_destroy(&constants->bounce, error);
    }
    return (why.kind == ERROR_UNAVAILABLE || error_pass_on(error, &why)) &&
           (bytes == 0 || device_allocate(&constants->device, bytes, error));
}

void constants_destroy(Constants *constants, Error *error) {
    bounce_destroy(&constants->bounce, error);
    buffer_free(&constants->kept, error);
    buffer_free(&constants->device, error);
}

void constants_forget(Constants *constants) {
    memset(constants->sources, 0, sizeof constants->sources);
}

typedef struct {
    char *kept;
    const char *given;
    size_t bytes;
    atomic_bool changed;
} Renewal;

static void renew_share(void *context, size_t part, size_t parts) {
    Renewal *renewal = context;
    Share share = share_of(renewal->bytes, CACHE_LINE, part, parts);
    size_t end = share.first + share.count;
    for (size_t at = share.first; at < end; at += COMPARED_AT_ONCE) {
        if (renewal->changed || memcmp(renewal->kept + at, renewal->given + at,
                                       min_size(COMPARED_AT_ONCE, end - at)) != 0) {
            renewal->changed = true;
            memcpy(renewal->kept + at, renewal->given + at, end - at);
            return;
        }
    }
}

static bool load(Constants *constants, const Execution *execution, size_t index,
                 cudaStream_t stream, Error *error) {
    const Job *job = constants->job;
    const Arrays *host = &execution->host;
    size_t threads = job_threads_now(job, job->threads);
    Copies copy = {{arrays_whole(host, ROLE_CONSTANT, constants->device.data).data[index]},
                   {host->data[index]},
                   {array_bytes(&host->shape->arrays[index], 0)},
                   1};
    // Reading managed memory would move it, or crash while a kernel runs.
    bool keeps = constants->kept.data && execution->kind[index] != MANAGED_MEMORY;
    if (keeps) {
        copy.from[0] = arrays_whole(host, ROLE_CONSTANT, constants->kept.data).data[index];
        Renewal renewal = {copy.from[0], host->data[index], copy.bytes[0],
                           !constants->is_kept[index]};
        pool_run(threads_for_bytes(threads, 2 * renewal.bytes), renew_share, &renewal);
        if (!renewal.changed) {
            return true;
        }
    }
    enum cudaMemcpyKind up = cudaMemcpyHostToDevice;
    bool partly_pinned = !keeps && (execution->partly_pinned & ROLE_CONSTANT);
    bool ok = constants->bounce.pinned.data && execution->kind[index] == PAGEABLE_MEMORY
                  ? bounce_copy(&constants->bounce, &copy, up, stream, threads, error) &&
                        CUDA_OK(error, cudaStreamSynchronize(stream))
                  : copy_and_wait(job->gpu, &copy, partly_pinned, up, stream, error);
    constants->is_kept[index] = ok && keeps;
    return ok;
}

bool constants_load(Constants *constants, const Execution *execution, cudaStream_t stream,
                    Error *error) {
    const Arrays *host = &execution->host;
    bool same_name = execution->constants && execution->constants == constants->name;
    constants->name = execution->constants;
    for (size_t i = 0; constants->device.data && i < host->shape->inputs; i++) {
        const Array *array = &host->shape->arrays[i];
        bool vouched = (array->frozen || same_name) && constants->sources[i] == host->data[i];
        if (array->role == ROLE_CONSTANT && !vouched &&
            !load(constants, execution, i, stream, error)) {
            constants_forget(constants);
            return false;
        }
        constants->sources[i] = host->data[i];
    }
    return true;
}
