// streams-staged: the data stays in malloc memory, and host threads feed a small pinned ring.
//
// One core copies at a fraction of the link's rate, so many take part. Each has two slots and a
// stream for each: while the GPU works on one slot, the thread empties and refills the other. The
// threads share nothing but a counter of chunks.
#include "host/copy.h"
#include "streams/route.h"
#include "streams/streams.h"

#include <stdatomic.h>

enum { SLOTS_PER_FEEDER = 2, MOST_FEEDERS = MAX_STREAMS / SLOTS_PER_FEEDER, DEFAULT_FEEDERS = 16 };

// Slots this small stay in the CPU's caches; smaller ones drown in calls to CUDA.
#define LARGE_SLOT (3 * MIB)
#define SMALL_SLOT (768 * KIB)
#define SMALLEST_SLOT (192 * KIB)
// Rather than take for ever in a few kilobytes of device memory, the strategy is skipped.
#define MOST_STAGED_CHUNKS ((size_t)1 << 22)
// Elements too large for a slot get fewer feeders rather than a ring beyond this.
#define LARGEST_RING (512 * MIB)

typedef struct {
    Buffer pinned;
    char *mapped;
    Buffer device;
    size_t slot_elements;
    Share in_flight[MAX_STREAMS];
    Error errors[MOST_FEEDERS];
    // Of the execution under way:
    const Arrays *data;
    size_t own_slots;
    atomic_size_t next_element;
} Staged;

static bool check(const Job *job, Error *error) {
    return job_can_be_cut(job, error) && route_check(job, error);
}

static size_t elements_in(const Job *job, size_t slot_bytes) {
    size_t elements = job->workload.elements;
    size_t capacity =
        max_size(packed_capacity(job->shape, slot_bytes),
                 round_up(divide_up(elements, MOST_STAGED_CHUNKS), job->shape->multiple));
    size_t granule = job_granule(job, capacity, 1);
    return capacity >= elements ? elements : capacity / granule * granule;
}

static Needs needs(const Job *job, const Tuning *tuning) {
    size_t ring = tuning->streams * tuning->slot;
    return (Needs){(tuning->direct == DIRECT_ALL ? 0 : ring) +
                       queues_device_bytes(job, tuning->streams),
                   ring};
}

static Tuning laid_out(const Job *job, Tuning tuning) {
    size_t slot_elements = elements_in(job, tuning.slot);
    tuning.slot = packed_bytes(job->shape, slot_elements);
    tuning.chunks = divide_up(job->workload.elements, slot_elements);
    tuning.threads = min_size(min_size(tuning.threads, tuning.chunks),
                              max_size(1, LARGEST_RING / SLOTS_PER_FEEDER / tuning.slot));
    tuning.streams = tuning.threads * (tuning.chunks > tuning.threads ? SLOTS_PER_FEEDER : 1);
    return tuning;
}

// Where device memory is short, slots shrink to SMALLEST_SLOT, then feeders go, then slots shrink.
static Tuning fit(const Job *job, Tuning tuning) {
    const Tuning *asked = &job->settings.tuning;
    if (asked->copies && !asked->direct) {
        tuning.direct = tuning.direct == DIRECT_ALL ? DIRECT_NONE : tuning.direct;
    }
    tuning = route_fit(job, tuning);
    tuning.threads = tuning.threads ? min_size(tuning.threads, MOST_FEEDERS)
                                    : min_size(job->team.size, DEFAULT_FEEDERS);
    tuning.slot = tuning.slot ? tuning.slot : SMALL_SLOT;
    for (;;) {
        Tuning fitted = laid_out(job, tuning);
        if (needs(job, &fitted).device_bytes <= job_device_budget(job) || asked->slot ||
            tuning.slot == 1) {
            return fitted;
        }
        *(tuning.slot <= SMALLEST_SLOT && tuning.threads > 1 ? &tuning.threads : &tuning.slot) /= 2;
    }
}

static void propose(const Job *job, Shortlist *list) {
    size_t bytes = job_bytes(job);
    size_t feeders = min_size(job_threads(job), DEFAULT_FEEDERS);
    bool once = workload_launches(&job->workload) == 1;
    bool large = bytes > 128 * MIB;
    size_t slot =
        large ? LARGE_SLOT : min_size(SMALL_SLOT, max_size(SMALLEST_SLOT, bytes / feeders));
    Tuning direct = {.copies = BY_KERNEL, .direct = once ? DIRECT_ALL : DIRECT_NONE, .slot = slot};
    shortlist_add(list, job, direct);
    shortlist_add(
        list, job,
        (Tuning){.copies = BY_KERNEL, .direct = once ? DIRECT_OUTPUTS : DIRECT_NONE, .slot = slot});
    shortlist_add(list, job, (Tuning){.slot = large ? slot : 2 * slot});
    direct.slot = large ? slot / 2 : 2 * slot;
    shortlist_add(list, job, direct);
    direct.threads = divide_up(feeders, 2);
    shortlist_add(list, job, direct);
    if (!large) {
        shortlist_add(list, job,
                      (Tuning){.copies = BY_KERNEL, .direct = direct.direct, .slot = slot / 2});
    }
}

static bool create(Instance *self, Error *error) {
    const Job *job = &self->job;
    const Tuning *tuning = &self->tuning;
    Staged *state = self->state;
    size_t bytes = tuning->streams * tuning->slot;
    size_t elements = job->workload.elements;
    state->slot_elements = elements_in(job, tuning->slot);
    bool ok = pinned_allocate(&state->pinned, bytes, job->gpu, job->team, error) &&
              mapped_address(job->gpu, state->pinned.data, &state->mapped, error) &&
              (tuning->direct == DIRECT_ALL || device_allocate(&state->device, bytes, error)) &&
              queues_create(&self->queues, job, tuning->streams, tuning->streams, true, error);
    for (size_t s = 0; ok && s < tuning->streams; s++) {
        ok = queue_expect(&self->queues, s, state->slot_elements, error) &&
             queue_expect(&self->queues, s, (elements - 1) % state->slot_elements + 1, error);
    }
    if (tuning->threads > 1) {
        team_wake((Team){max_size(tuning->threads, job->team.size)});
    }
    return ok;
}

static char *slot_in(const Instance *self, char *ring, size_t slot) {
    return ring ? ring + slot * self->tuning.slot : NULL;
}

// The arrays lie side by side in the slot, so one copy takes all the inputs and one all the
// outputs.
static bool send_chunk(Instance *self, size_t slot, Error *error) {
    const Staged *state = self->state;
    Arrays data =
        arrays_part(state->data, state->in_flight[slot].first, state->in_flight[slot].count);
    Arrays pinned = arrays_packed(&data, slot_in(self, state->pinned.data, slot));
    Arrays mapped =
        state->mapped ? arrays_packed(&data, slot_in(self, state->mapped, slot)) : pinned;
    Copies staging = arrays_copies(&pinned, &data, UPLOADED);
    copies_by_memcpy(&staging);
    Route route = route_of(&self->tuning, &pinned, &mapped, slot_in(self, state->device.data, slot),
                           data.count);
    route.uploads = copies_joined(&route.uploads);
    route.downloads = copies_joined(&route.downloads);
    cudaStream_t stream = self->queues.streams[slot];
    return route_upload(&self->job, &self->tuning, &route, false, stream, error) &&
           queue_kernel(&self->queues, slot, &route.seen, error) &&
           route_download(&self->job, &self->tuning, &route, stream, error);
}

static bool collect_chunk(Instance *self, size_t slot, Error *error) {
    Staged *state = self->state;
    Share chunk = state->in_flight[slot];
    state->in_flight[slot].count = 0;
    if (chunk.count == 0 || !CUDA_OK(error, cudaStreamSynchronize(self->queues.streams[slot]))) {
        return chunk.count == 0;
    }
    Arrays data = arrays_part(state->data, chunk.first, chunk.count);
    Arrays pinned = arrays_packed(&data, slot_in(self, state->pinned.data, slot));
    Copies results = arrays_copies(&data, &pinned, DOWNLOADED);
    for (size_t i = 0; i < results.count; i++) {
        copy_past_cache(results.to[i], results.from[i], results.bytes[i]);
    }
    return true;
}

static void feed(void *context, size_t feeder, size_t feeders) {
    Instance *self = context;
    Staged *state = self->state;
    Error *error = &state->errors[feeder];
    size_t elements = state->data->count;
    size_t own = state->own_slots;
    int previous = 0;
    error_clear(error);
    bool ok = gpu_enter(self->job.gpu, &previous, error); // The current device is the thread's.
    for (size_t slot = feeder; slot < self->tuning.streams; slot += feeders) {
        state->in_flight[slot].count = 0;
        ok = ok && queue_open(&self->queues, slot, error);
    }
    for (size_t turn = 0, drained = 0; ok && drained < own; turn++) {
        size_t slot = feeder + turn % own * feeders;
        ok = collect_chunk(self, slot, error);
        size_t first = atomic_fetch_add(&state->next_element, state->slot_elements);
        if (ok && first < elements) {
            state->in_flight[slot] =
                (Share){first, min_size(state->slot_elements, elements - first)};
            ok = send_chunk(self, slot, error);
        } else {
            drained++;
        }
    }
    for (size_t slot = feeder; ok && slot < self->tuning.streams; slot += feeders) {
        ok = queue_close(&self->queues, slot, error);
    }
    gpu_leave(previous, error);
}

static bool execute(Instance *self, const Buffers *buffers, Error *error) {
    Staged *state = self->state;
    // On such a device the host must not touch managed memory while any kernel runs.
    bool in_turn =
        (buffers->kinds & 1U << MANAGED_MEMORY) && !self->job.gpu->facts.concurrent_managed_access;
    size_t feeders = in_turn ? 1 : self->tuning.threads;
    state->own_slots = in_turn ? 1 : self->tuning.streams / feeders;
    state->data = &buffers->host;
    state->next_element = 0;
    team_run(self->job.team, feeders, feed, self);
    bool ok = true;
    for (size_t feeder = 0; feeder < feeders; feeder++) {
        ok &= error_pass_on(error, &state->errors[feeder]);
    }
    return ok && (!(self->job.shape->roles & ROLE_REDUCTION) ||
                  queues_finish(&self->queues, &buffers->host, error));
}

static bool reset(Instance *self, const Arrays *host, int poison, Error *error) {
    (void)host;
    return device_fill(&((const Staged *)self->state)->device, poison, error);
}

static void destroy(Instance *self, Error *error) {
    Staged *state = self->state;
    buffer_free(&state->device, error);
    buffer_free(&state->pinned, error);
}

const Strategy streams_staged_strategy = {
    .id = STRATEGY_STREAMS_STAGED,
    .state_size = sizeof(Staged),
    .allocate = allocate_malloc,
    .takes_any_memory = true,
    .check = check,
    .fit = fit,
    .needs = needs,
    .propose = propose,
    .create = create,
    .execute = execute,
    .reset = reset,
    .destroy = destroy,
};
