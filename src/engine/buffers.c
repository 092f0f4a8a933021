#include "engine/buffers.h"

#include "base/format.h"

#include <string.h>

static Label name_of(const Shape *shape, size_t index) {
    bool input = index < shape->inputs;
    return label_of("%s[%zu]", input ? "inputs" : "outputs", input ? index : index - shape->inputs);
}

bool buffers_check(const Arrays *host, Error *error) {
    const Shape *shape = host->shape;
    for (size_t i = 0; i < shape->count; i++) {
        uintptr_t start = (uintptr_t)host->data[i];
        if (!start) {
            return FAIL(error, ERROR_USAGE, "%s is NULL", name_of(shape, i).text);
        }
        for (size_t other = 0; i >= shape->inputs && other < i; other++) {
            uintptr_t other_start = (uintptr_t)host->data[other];
            if (start - other_start < array_bytes(&shape->arrays[other], host->count) ||
                other_start - start < array_bytes(&shape->arrays[i], host->count)) {
                return FAIL(error, ERROR_USAGE,
                            "%s overlaps %s; to change an array in place, pass it once, as an "
                            "output with the role MEMSTRAT_IN_PLACE",
                            name_of(shape, i).text, name_of(shape, other).text);
            }
        }
    }
    return true;
}

static bool classify(Buffers *buffers, size_t index, Error *error) {
    const Shape *shape = buffers->host.shape;
    char *start = buffers->host.data[index];
    size_t last = array_bytes(&shape->arrays[index], buffers->host.count) - 1;
    struct cudaPointerAttributes front;
    struct cudaPointerAttributes back;
    if (!CUDA_OK(error, cudaPointerGetAttributes(&front, start))) {
        return false;
    }
    if (front.type == cudaMemoryTypeDevice) {
        return FAIL(error, ERROR_USAGE,
                    "%s is device memory; a plan takes host buffers, and moves them itself",
                    name_of(shape, index).text);
    }
    if (front.type == cudaMemoryTypeUnregistered) {
        return true;
    }
    // A buffer of which only the start is pinned must be treated as malloc memory.
    if (!CUDA_OK(error, cudaPointerGetAttributes(&back, start + last))) {
        return false;
    }
    if (back.type == front.type && front.type == cudaMemoryTypeManaged) {
        buffers->kind[index] = MANAGED_MEMORY;
    } else if (back.type == front.type &&
               (!front.devicePointer || (char *)front.devicePointer + last == back.devicePointer)) {
        buffers->kind[index] = PINNED_MEMORY;
        buffers->mapped.data[index] = front.devicePointer;
    }
    return true;
}

bool buffers_classify(const Job *job, const Arrays *host, Buffers *buffers, Error *error) {
    *buffers = (Buffers){.host = *host,
                         .mapped = {host->shape, {0}, host->first, host->count, host->total}};
    for (size_t i = 0; i < host->shape->count; i++) {
        if (job->gpu && !classify(buffers, i, error)) {
            return false;
        }
        if (host->shape->arrays[i].role & CUT) {
            // Pinned memory that this GPU cannot address would fault the strategies that map it.
            bool unmapped = buffers->kind[i] == PINNED_MEMORY && job->gpu &&
                            job->gpu->facts.maps_host_memory && !buffers->mapped.data[i];
            buffers->kinds |= 1U << (unmapped ? MALLOC_MEMORY : buffers->kind[i]);
        }
    }
    return true;
}

MemoryKind buffers_kind(const Buffers *buffers) {
    if (buffers->kinds == 1U << PINNED_MEMORY) {
        return PINNED_MEMORY;
    }
    return buffers->kinds == 1U << MANAGED_MEMORY ? MANAGED_MEMORY : MALLOC_MEMORY;
}

bool same_arrays(const Arrays *a, const Arrays *b) {
    return a->shape && b->shape &&
           memcmp(a->data, b->data, a->shape->count * sizeof a->data[0]) == 0;
}

bool allocate_malloc(Buffer *buffer, size_t bytes, const Job *job, Error *error) {
    (void)job;
    return malloc_allocate(buffer, bytes, error);
}

bool allocate_pinned(Buffer *buffer, size_t bytes, const Job *job, Error *error) {
    return pinned_allocate(buffer, bytes, job->gpu, job->threads, error);
}

bool allocate_device(Buffer *buffer, size_t bytes, const Job *job, Error *error) {
    (void)job;
    return device_allocate(buffer, bytes, error);
}

bool arrays_allocate(OwnedArrays *owned, const Job *job, Role roles, Allocate allocate,
                     Error *error) {
    *owned = (OwnedArrays){.arrays = job_arrays(job)};
    for (size_t i = 0; i < job->shape->count; i++) {
        const Array *array = &job->shape->arrays[i];
        if ((array->role & roles) &&
            !(job_may_go_on(job, error) &&
              allocate(&owned->buffers[i], array_bytes(array, job->workload.elements), job,
                       error))) {
            return false;
        }
        owned->arrays.data[i] = owned->buffers[i].data;
    }
    return true;
}

void arrays_free(OwnedArrays *owned, Error *error) {
    for (size_t i = MAX_ARRAYS; i-- > 0;) {
        buffer_free(&owned->buffers[i], error);
    }
    *owned = (OwnedArrays){0};
}
