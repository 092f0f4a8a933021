#include "engine/job.h"

#include <string.h>

void reductions_start(const Arrays *arrays) {
    for (size_t i = arrays->shape->inputs; i < arrays->shape->count; i++) {
        const Array *array = &arrays->shape->arrays[i];
        if (array->role != ROLE_REDUCTION) {
            continue;
        }
        memset(arrays->data[i], 0, array->length * array->size);
        for (size_t at = 0; array->identity && at < array->length; at++) {
            memcpy(arrays->data[i] + at * array->size, array->identity, array->size);
        }
    }
}

#define ADD_AS(Value)                                                                              \
    for (size_t at = 0; at < bytes / sizeof(Value); at++) {                                        \
        ((Value *)into)[at] += ((const Value *)partial)[at];                                       \
    }

static void add(memstrat_type type, void *into, const void *partial, size_t bytes) {
    if (type == MEMSTRAT_FLOAT) {
        ADD_AS(float)
    } else if (type == MEMSTRAT_DOUBLE) {
        ADD_AS(double)
    } else if (type == MEMSTRAT_INT32) {
        ADD_AS(uint32_t)
    } else {
        ADD_AS(uint64_t)
    }
}

void reductions_combine(const Job *job, const Arrays *into, const Arrays *partial) {
    const Shape *shape = job->shape;
    for (size_t i = shape->inputs; i < shape->count; i++) {
        const Array *array = &shape->arrays[i];
        if (array->role == ROLE_REDUCTION && job->pipeline->combine) {
            job->pipeline->combine(into->data[i], partial->data[i], i - shape->inputs,
                                   job->pipeline->user);
        } else if (array->role == ROLE_REDUCTION) {
            add(array->type, into->data[i], partial->data[i], array->length * array->size);
        }
    }
}
