#include "engine/constants.h"

#include "engine/stager.h"
#include "gpu/copies.h"

#include <stdlib.h>
#include <string.h>

// Comparing this much takes less time than the shortest upload and its wait.
#define WORTH_KEEPING (256 * KIB)

bool constants_create(Constants *constants, const Job *job, Error *error) {
    size_t bytes = whole_bytes(job->shape, ROLE_CONSTANT);
    bool keeps = bytes > 0 && bytes <= WORTH_KEEPING;
    *constants = (Constants){job->gpu, .kept = keeps ? malloc(bytes) : NULL};
    return (!keeps || constants->kept || FAIL_NO_MEMORY(error)) &&
           (bytes == 0 || device_allocate(&constants->device, bytes, error));
}

void constants_destroy(Constants *constants, Error *error) {
    buffer_free(&constants->device, error);
    free(constants->kept);
    *constants = (Constants){0};
}

void constants_forget(Constants *constants) {
    constants->source.shape = NULL;
    constants->is_kept = false;
}

static bool caller_vouches(const Constants *constants, const Execution *execution) {
    ConstantsKey key = execution->constants;
    return (key.name || key.bound) && key.name == constants->key.name &&
           key.bound == constants->key.bound &&
           same_arrays(&constants->source, &execution->host, ROLE_CONSTANT);
}

// Reading managed memory would move it, or crash while a kernel runs.
static bool can_keep(const Constants *constants, const Execution *execution) {
    bool can = constants->kept != NULL;
    for (size_t i = 0; i < execution->host.shape->inputs; i++) {
        can &= execution->kind[i] != MANAGED_MEMORY;
    }
    return can;
}

static bool upload(Constants *constants, const Execution *execution, cudaStream_t stream,
                   Error *error) {
    const Arrays *host = &execution->host;
    Arrays kept;
    bool keeps = can_keep(constants, execution);
    if (keeps) {
        kept = arrays_whole(host, ROLE_CONSTANT, constants->kept);
        Copies copies = arrays_copies(&kept, host, ROLE_CONSTANT);
        bool same = constants->is_kept;
        for (size_t i = 0; same && i < copies.count; i++) {
            same = memcmp(copies.to[i], copies.from[i], copies.bytes[i]) == 0;
        }
        if (same) {
            return true;
        }
        copies_by_memcpy(&copies);
    }
    constants_forget(constants);
    Arrays device = arrays_whole(host, ROLE_CONSTANT, constants->device.data);
    Copies copies = arrays_copies(&device, keeps ? &kept : host, ROLE_CONSTANT);
    bool ok = (execution->partly_pinned & ROLE_CONSTANT
                   ? stage_once(constants->gpu, &copies, cudaMemcpyHostToDevice, stream, error)
                   : copy_each(&copies, cudaMemcpyHostToDevice, 0, stream, error)) &&
              CUDA_OK(error, cudaStreamSynchronize(stream));
    constants->is_kept = ok && keeps;
    return ok;
}

bool constants_load(Constants *constants, const Execution *execution, cudaStream_t stream,
                    Error *error) {
    if (!constants->device.data || caller_vouches(constants, execution)) {
        return true;
    }
    if (!upload(constants, execution, stream, error)) {
        return false;
    }
    constants->source = execution->host;
    constants->key = execution->constants;
    return true;
}
