// streams-staged: the data stays in malloc memory, and host threads feed a small pinned ring.
//
// One core copies at a fraction of the link's rate, so many take part. Each has two slots and a
// stream for each: while the GPU works on one slot, the thread empties and refills the other. The
// threads share nothing but a counter of chunks.
#include "pipeline/strategy.h"

#include "host/copy.h"

#include <stdatomic.h>
#include <string.h>

enum { SLOTS_PER_FEEDER = 2, MOST_FEEDERS = 32, DEFAULT_FEEDERS = 16 };

// Slots this small stay in the CPU's caches; smaller ones drown in calls to CUDA.
#define LARGEST_SLOT (3 * MIB)
#define SMALLEST_SLOT (384 * KIB)
// Rather than take for ever in a few kilobytes of device memory, the strategy is skipped.
#define MOST_STAGED_CHUNKS ((size_t)1 << 22)

_Static_assert(LARGEST_SLOT *SLOTS_PER_FEEDER *MOST_FEEDERS <= 256 * MIB, "the ring's limit");

typedef struct {
    size_t feeders;
    size_t slots;
    size_t slot_elements;
    size_t slot_bytes;
} Layout;

typedef struct {
    cudaStream_t stream;
    char *pinned;
    char *device;
    size_t first; // The chunk in flight, if `count` is not 0.
    size_t count;
} Slot;

typedef struct {
    Layout layout;
    Buffer pinned;
    Buffer device;
    Slot slots[MOST_FEEDERS * SLOTS_PER_FEEDER];
    Error errors[MOST_FEEDERS];
    atomic_size_t next_element;
} Staged;

// Where device memory is short, slots shrink to SMALLEST_SLOT, then feeders go, then slots shrink.
static Layout layout_for(const Job *job) {
    size_t elements = job->workload.elements;
    size_t budget = job_device_budget(job);
    size_t feeders =
        min_size(job_threads(job), job->settings.threads ? MOST_FEEDERS : DEFAULT_FEEDERS);
    feeders = max_size(1, min_size(feeders, budget / (SLOTS_PER_FEEDER * SMALLEST_SLOT)));
    size_t slots = feeders * SLOTS_PER_FEEDER;

    size_t wanted = min_size(LARGEST_SLOT, max_size(SMALLEST_SLOT, job_bytes(job) / (2 * slots)));
    size_t capacity = arrays_packed_capacity(&job->shape, min_size(wanted, budget / slots));
    capacity = capacity > 1024 ? capacity / 1024 * 1024 : capacity;
    Layout layout = {.slot_elements = min_size(
                         elements, max_size(capacity, divide_up(elements, MOST_STAGED_CHUNKS)))};
    size_t chunks = divide_up(elements, layout.slot_elements);
    layout.feeders = min_size(feeders, chunks);
    layout.slots = chunks == 1 ? 1 : layout.feeders * SLOTS_PER_FEEDER;
    layout.slot_bytes = arrays_packed_bytes(&job->shape, layout.slot_elements);
    return layout;
}

static bool check(const Job *job, Needs *needs, Error *error) {
    (void)error;
    Layout layout = layout_for(job);
    needs->device_bytes = layout.slots * layout.slot_bytes;
    needs->extra_host_bytes = needs->device_bytes;
    return true;
}

static bool setup(Instance *self, Error *error) {
    const Job *job = self->job;
    Staged *state = self->state;
    Layout layout = state->layout = layout_for(job);
    size_t bytes = layout.slots * layout.slot_bytes;
    self->device_bytes = bytes;
    self->threads = layout.feeders;
    self->plan.chunks = divide_up(job->workload.elements, layout.slot_elements);
    self->plan.streams = layout.slots;

    bool ok = storage_allocate(&self->host, job, PAGEABLE_MEMORY, job->workload.elements, error) &&
              buffer_allocate(&state->pinned, PINNED_MEMORY, bytes, job->gpu, job->team, error) &&
              buffer_allocate(&state->device, DEVICE_MEMORY, bytes, job->gpu, job->team, error);
    for (size_t s = 0; ok && s < layout.slots; s++) {
        state->slots[s].pinned = state->pinned.data + s * layout.slot_bytes;
        state->slots[s].device = state->device.data + s * layout.slot_bytes;
        ok = stream_create(&state->slots[s].stream, error);
    }
    return ok;
}

static bool prepare(Instance *self, int poison, Error *error) {
    return poison_device_buffer(&((const Staged *)self->state)->device, poison, error);
}

// Bytes from the start of array `from` to the end of the array before `end`.
static size_t extent(const Arrays *packed, size_t from, size_t end, size_t count) {
    return (size_t)(packed->data[end - 1] - packed->data[from]) +
           count * packed->element_size[end - 1];
}

// The arrays lie side by side in the slot, so one copy takes all the inputs and one all the
// outputs.
static bool send_chunk(const Instance *self, const Slot *slot, Error *error) {
    const Job *job = self->job;
    Arrays data = arrays_from(&self->host.arrays, slot->first);
    Arrays pinned = arrays_packed(&job->shape, slot->pinned, slot->count);
    Arrays device = arrays_packed(&job->shape, slot->device, slot->count);
    size_t outputs = pinned.inputs;
    for (size_t i = 0; i < outputs; i++) {
        memcpy(pinned.data[i], data.data[i], slot->count * data.element_size[i]);
    }
    return CUDA_OK(error, cudaMemcpyAsync(device.data[0], pinned.data[0],
                                          extent(&pinned, 0, outputs, slot->count),
                                          cudaMemcpyHostToDevice, slot->stream)) &&
           job_launch(job, &device, slot->first, slot->count, slot->stream, error) &&
           CUDA_OK(error, cudaMemcpyAsync(pinned.data[outputs], device.data[outputs],
                                          extent(&pinned, outputs, pinned.count, slot->count),
                                          cudaMemcpyDeviceToHost, slot->stream));
}

static bool collect_chunk(const Instance *self, Slot *slot, Error *error) {
    if (slot->count == 0) {
        return true;
    }
    if (!CUDA_OK(error, cudaStreamSynchronize(slot->stream))) {
        return false;
    }
    Arrays data = arrays_from(&self->host.arrays, slot->first);
    Arrays pinned = arrays_packed(&self->job->shape, slot->pinned, slot->count);
    for (size_t i = data.inputs; i < data.count; i++) {
        copy_past_cache(data.data[i], pinned.data[i], slot->count * data.element_size[i]);
    }
    slot->count = 0;
    return true;
}

static void feed(void *context, size_t feeder, size_t feeders) {
    const Instance *self = context;
    Staged *state = self->state;
    Error *error = &state->errors[feeder];
    size_t elements = self->job->workload.elements;
    size_t step = state->layout.slot_elements;
    size_t own = state->layout.slots / feeders;

    // The current device is a property of the thread.
    bool ok = CUDA_OK(error, cudaSetDevice((int)self->job->gpu->facts.index));
    for (size_t turn = 0, drained = 0; ok && drained < own; turn++) {
        Slot *slot = &state->slots[feeder * own + turn % own];
        ok = collect_chunk(self, slot, error);
        slot->first = atomic_fetch_add(&state->next_element, step);
        if (ok && slot->first < elements) {
            slot->count = min_size(step, elements - slot->first);
            ok = send_chunk(self, slot, error);
        } else {
            drained++;
        }
    }
}

static bool run(Instance *self, Error *error) {
    Staged *state = self->state;
    state->next_element = 0;
    team_run(self->job->team, state->layout.feeders, feed, self);
    for (size_t feeder = 0; feeder < state->layout.feeders; feeder++) {
        const Error *own = &state->errors[feeder];
        if (own->kind != ERROR_NONE) {
            error_set(error, own->kind, "%s", own->text);
        }
    }
    return error->kind == ERROR_NONE;
}

static void teardown(Instance *self, Error *error) {
    Staged *state = self->state;
    for (size_t s = 0; s < state->layout.slots; s++) {
        stream_destroy(state->slots[s].stream, error);
    }
    buffer_free(&state->device, error);
    buffer_free(&state->pinned, error);
}

const Strategy streams_staged_strategy = {
    .state_size = sizeof(Staged),
    .check = check,
    .setup = setup,
    .prepare = prepare,
    .run = run,
    .teardown = teardown,
};
