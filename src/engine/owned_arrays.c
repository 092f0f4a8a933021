#include "engine/owned_arrays.h"

bool allocate_pageable(Buffer *buffer, size_t bytes, const Job *job, Error *error) {
    (void)job;
    return pageable_allocate(buffer, bytes, error);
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

bool arrays_poison_outputs(const OwnedArrays *owned, int poison, Error *error) {
    const Shape *shape = owned->arrays.shape;
    bool ok = true;
    for (size_t i = shape->inputs; ok && i < shape->count; i++) {
        ok = device_fill(&owned->buffers[i], poison, error);
    }
    return ok;
}
