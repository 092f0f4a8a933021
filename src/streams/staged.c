// streams-staged: the data stays in pageable memory, and host threads pass it through a small ring
// of pinned slots. staging/ring.c moves the chunks; this file says what each one is.
//
// Large slots suit the link. On a crowded host they would all be held up by threads that have lost
// their cores, so there the same ring is cut into many small ones.
#include "staging/ring.h"
#include "streams/route.h"
#include "streams/staged_layout.h"
#include "streams/staged_whole.h"
#include "streams/streams.h"

typedef struct {
    size_t elements;
    size_t bytes;
    size_t count;
} Slots;

typedef struct {
    Buffer pinned;
    char *mapped;
    Buffer device;
    Slots large;
    Slots small; // None if the large ones are small already, or hold the whole job.
    bool crowded;
    StagingRing ring;
} Staged;

// A part of an execution, in slots of one size.
typedef struct {
    Instance *self;
    Arrays data;
    Slots slots;
    StagedCuts cuts;
} Pass;

static Staged *state_of(const Instance *self) {
    return self->state;
}

static bool expect_chunks(Instance *self, Slots slots, Error *error) {
    StagedCuts cuts = staged_cuts(&self->job, slots.elements, self->job.workload.elements);
    bool ok = true;
    for (size_t i = 0; ok && self->job.pipeline->open_range && i < cuts.chunks; i++) {
        ok = queue_expect(&self->queues, i % self->tuning.streams, staged_chunk(&cuts, i).count,
                          error);
    }
    return ok;
}

static Slots small_slots(const Instance *self, Slots large) {
    size_t ring = large.count * large.bytes;
    size_t elements =
        staged_slot_elements(&self->job, max_size(SMALLEST_CUT_SLOT, ring / MAX_SLOTS));
    size_t bytes = packed_bytes(self->job.shape, elements);
    size_t count = min_size(MAX_SLOTS, ring / bytes);
    bool gains = count > large.count && self->tuning.chunks > large.count;
    return (Slots){elements, bytes, gains ? count : 0};
}

static bool create(Instance *self, Error *error) {
    const Job *job = &self->job;
    const Tuning *tuning = &self->tuning;
    Staged *state = state_of(self);
    size_t device_bytes = staged_device_bytes(tuning);
    if (staged_takes_whole(job)) {
        return whole_create(self, error);
    }
    state->large =
        (Slots){staged_slot_elements(job, tuning->slot), tuning->slot, staged_pinned_slots(tuning)};
    state->small = small_slots(self, state->large);
    pool_prepare(tuning->threads);
    return pinned_allocate(&state->pinned, state->large.count * tuning->slot, job->gpu,
                           job->threads, error) &&
           mapped_address(job->gpu, state->pinned.data, &state->mapped, error) &&
           (device_bytes == 0 || device_allocate(&state->device, device_bytes, error)) &&
           queues_create(&self->queues, job, tuning->streams, tuning->streams, true, error) &&
           expect_chunks(self, state->large, error) &&
           (state->small.count == 0 || expect_chunks(self, state->small, error)) &&
           staging_ring_create(&state->ring, job->gpu,
                               max_size(state->large.count, state->small.count), error);
}

static Arrays data_of(const Pass *pass, size_t chunk) {
    Share share = staged_chunk(&pass->cuts, chunk);
    return arrays_part(&pass->data, share.first, share.count);
}

static Arrays in_slot(const Pass *pass, const Arrays *data, char *ring, size_t slot) {
    return arrays_packed(data, ring + slot * pass->slots.bytes);
}

static Copies loads(void *context, size_t chunk, size_t slot) {
    const Pass *pass = context;
    Arrays data = data_of(pass, chunk);
    Arrays pinned = in_slot(pass, &data, state_of(pass->self)->pinned.data, slot);
    return arrays_copies(&pinned, &data, UPLOADED);
}

static Copies unloads(void *context, size_t chunk, size_t slot) {
    const Pass *pass = context;
    Arrays data = data_of(pass, chunk);
    Arrays pinned = in_slot(pass, &data, state_of(pass->self)->pinned.data, slot);
    return arrays_copies(&data, &pinned, DOWNLOADED);
}

// Each stream owns a slot on the device, so stream order alone keeps those safe. The arrays lie
// side by side in a slot, so one copy takes all the inputs and one all the outputs.
static bool send(void *context, size_t chunk, size_t slot, cudaStream_t *stream, Error *error) {
    const Pass *pass = context;
    Instance *self = pass->self;
    const Staged *state = state_of(self);
    size_t index = chunk % self->tuning.streams;
    Arrays data = data_of(pass, chunk);
    Arrays pinned = in_slot(pass, &data, state->pinned.data, slot);
    Arrays mapped = state->mapped ? in_slot(pass, &data, state->mapped, slot) : pinned;
    char *device = state->device.data ? state->device.data + index * self->tuning.slot : NULL;
    Route route = route_of(&self->tuning, &pinned, &mapped, device, data.count);
    route.uploads = copies_joined(&route.uploads);
    route.downloads = copies_joined(&route.downloads);
    *stream = self->queues.streams[index];
    return route_queue(&self->queues, &self->tuning, &route, index, error);
}

// Passes the elements from `*done` on, or the first of them if the host turns out to be crowded.
static bool make_pass(Instance *self, const Execution *execution, size_t *done, Error *error) {
    const Job *job = &self->job;
    Staged *state = state_of(self);
    size_t threads = job_threads_now(job, self->tuning.threads);
    bool small = state->small.count > 0 && state->crowded && threads > 1;
    Pass pass = {self, arrays_part(&execution->host, *done, execution->host.count - *done),
                 small ? state->small : state->large};
    pass.cuts = staged_cuts(job, pass.slots.elements, pass.data.count);
    Copies outputs = arrays_copies(&pass.data, &pass.data, ROLE_OUT);
    size_t bytes = shape_bytes(job->shape, CUT, execution->host.count);
    // On such a device the host must not touch managed memory while any kernel runs.
    bool in_turn =
        (execution->kinds & 1U << MANAGED_MEMORY) && !job->gpu->facts.concurrent_managed_access;
    Transfer transfer = {
        .loads = loads,
        .unloads = unloads,
        .send = send,
        .context = &pass,
        .chunks = pass.cuts.chunks,
        .slots = in_turn ? 1 : pass.slots.count,
        .threads = threads,
        .least_pieces = small ? 1 : threads,
        .piece_bytes =
            (small || bytes > STAGED_LONG_JOB) && threads > FEW_FEEDERS ? SMALL_PIECE : MAX_PIECE,
        .is_long = bytes > STAGED_SHORT_JOB,
        // A worker's first call of CUDA is slow enough to show in a short job.
        .cuda_only_on_caller = job->pipeline->launches_from_caller || bytes <= STAGED_SHORT_JOB,
        // A change in the middle would bring counts that the pipeline's hook has not seen.
        .stops_when_crowded =
            !small && state->small.count > 0 && threads > 1 && !job->pipeline->open_range,
        .outputs = execution->kinds & 1U << MANAGED_MEMORY ? NULL : &outputs,
    };
    if (!staging_ring_run(&state->ring, &transfer, error)) {
        return false;
    }
    Share last = staged_chunk(&pass.cuts, staging_ring_chunks_done(&state->ring) - 1);
    *done += last.first + last.count;
    state->crowded = staging_ring_was_crowded(&state->ring);
    return true;
}

static bool execute(Instance *self, const Execution *execution, Error *error) {
    if (staged_takes_whole(&self->job)) {
        return whole_execute(self, execution, error);
    }
    bool ok = queues_begin(&self->queues, error);
    for (size_t done = 0; ok && done < execution->host.count;) {
        ok = make_pass(self, execution, &done, error);
    }
    return ok && queues_end(&self->queues, error) &&
           (!(self->job.shape->roles & ROLE_REDUCTION) ||
            queues_finish(&self->queues, &execution->host, error));
}

static bool reset(Instance *self, const Arrays *host, int poison, Error *error) {
    (void)host;
    return staged_takes_whole(&self->job)
               ? arrays_poison_outputs(&((const Whole *)self->state)->device, poison, error)
               : device_fill(&state_of(self)->device, poison, error);
}

static void destroy(Instance *self, Error *error) {
    if (staged_takes_whole(&self->job)) {
        whole_destroy(self, error);
        return;
    }
    Staged *state = state_of(self);
    staging_ring_destroy(&state->ring, error);
    buffer_free(&state->device, error);
    buffer_free(&state->pinned, error);
}

const Strategy streams_staged_strategy = {
    .id = STRATEGY_STREAMS_STAGED,
    .state_size = sizeof(union {
        Staged cut;
        Whole whole;
    }),
    .allocate = allocate_pageable,
    .takes_any_memory = true,
    .check = route_check,
    .fit = staged_fit,
    .needs = staged_needs,
    .propose = staged_propose,
    .create = create,
    .execute = execute,
    .reset = reset,
    .destroy = destroy,
};
