// streams-registered: cudaHostRegister pins the caller's pageable buffers where they are, and from
// then on this is `streams`. Pinning takes several runs' time, so it pays only for buffers that are
// used again.
#include "platform/pins.h"
#include "streams/schedules.h"
#include "streams/streams.h"
#include "streams/tuning.h"

#include <stdlib.h>

typedef struct {
    Streams streams;
    Buffer pins[MAX_ARRAYS];
} Registered;

static bool check(const Job *job, Error *error) {
    return streams_check(job, error) &&
           (job->gpu->facts.registers_host_memory ||
            FAIL(error, ERROR_UNAVAILABLE, "the device cannot pin existing memory"));
}

static void unpin(Registered *state, Error *error) {
    for (size_t i = 0; i < MAX_ARRAYS; i++) {
        buffer_free(&state->pins[i], error);
    }
}

static int by_address(const void *a, const void *b) {
    return compare_sizes((uintptr_t)((const Buffer *)a)->data,
                         (uintptr_t)((const Buffer *)b)->data);
}

// No byte can be registered twice, so inputs that overlap are pinned together.
static bool pin(Instance *self, const Execution *execution, Error *error) {
    const Shape *shape = self->job.shape;
    Buffer wanted[MAX_ARRAYS];
    size_t count = 0;
    for (size_t i = 0; i < shape->count; i++) {
        if ((shape->arrays[i].role & CUT) && execution->kind[i] != MANAGED_MEMORY) {
            wanted[count++] = (Buffer){execution->host.data[i],
                                       array_bytes(&shape->arrays[i], execution->host.count)};
        }
    }
    qsort(wanted, count, sizeof *wanted, by_address);

    bool ok = true;
    for (size_t i = 0, next = 0; ok && i < count; i = next) {
        uintptr_t end = (uintptr_t)wanted[i].data + wanted[i].bytes;
        for (next = i + 1; next < count && (uintptr_t)wanted[next].data < end; next++) {
            end = max_size(end, (uintptr_t)wanted[next].data + wanted[next].bytes);
        }
        ok = pin_in_place(&((Registered *)self->state)->pins[i], wanted[i].data,
                          end - (uintptr_t)wanted[i].data, self->job.gpu, error);
    }
    return ok;
}

static bool bind(Instance *self, const Execution *execution, Error *error) {
    streams_bind(self, NULL, error);
    unpin(self->state, error);
    Execution pinned;
    if (execution && error->kind == ERROR_NONE &&
        !(pin(self, execution, error) &&
          execution_classify(&self->job, &execution->host, &pinned, error) &&
          streams_bind(self, &pinned, error))) {
        unpin(self->state, error);
    }
    return error->kind == ERROR_NONE;
}

static void destroy(Instance *self, Error *error) {
    streams_destroy(self, error);
    unpin(self->state, error);
}

const Strategy streams_registered_strategy = {
    STRATEGY_STREAMS_REGISTERED, sizeof(Registered), allocate_pageable, .check = check,
    STREAMS_FUNCTIONS,           .bind = bind,       .destroy = destroy};
