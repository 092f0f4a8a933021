// streams-staged: the data stays in malloc memory, and host threads feed a small pinned ring.
//
// One core copies at a fraction of the link's rate, and the link likes large copies. So all threads
// fill each slot together, a piece at a time, and whoever ends its last piece sends it. Pieces are
// taken from one counter and wait only for earlier ones, so any number of threads gets through.
#include "gpu/handles.h"
#include "host/copy.h"
#include "host/waiting.h"
#include "streams/route.h"
#include "streams/staged_layout.h"
#include "streams/streams.h"

#include <stdatomic.h>
#include <string.h>

// Small pieces keep the threads of a long job evenly busy. Otherwise one each is faster.
#define SMALL_PIECE (128 * KIB)

// The counts run on from one chunk of the slot to its next.
typedef struct {
    atomic_size_t filled_pieces;
    atomic_size_t returned_chunks;
    atomic_size_t emptied_pieces;
    cudaEvent_t returned;
} Slot;

typedef struct {
    Buffer pinned;
    char *mapped;
    Buffer device;
    size_t slot_elements;
    Slot slots[MOST_SLOTS];
    Error errors[MOST_FEEDERS];
    // Of the execution under way:
    const Arrays *data;
    StagedCuts cuts;
    size_t slot_count;
    size_t pieces; // Of each chunk.
    atomic_size_t next_piece;
    atomic_size_t sent_chunks;
    atomic_bool failed;
} Staged;

typedef struct {
    size_t index;
    Slot *slot;
    size_t lap; // How many chunks the slot has held before.
    size_t stream;
    Arrays data;
    Arrays pinned;
} Chunk;

static bool check(const Job *job, Error *error) {
    return job_can_be_cut(job, error) && route_check(job, error);
}

static bool expect_chunks(Instance *self, Error *error) {
    const Staged *state = self->state;
    StagedCuts cuts = staged_cuts(&self->job, state->slot_elements, self->job.workload.elements);
    size_t streams = self->tuning.streams;
    bool ok = true;
    for (size_t i = 0; ok && i < cuts.chunks; i++) {
        ok = queue_expect(&self->queues, i % streams, staged_chunk(&cuts, i).count, error);
    }
    return ok;
}

static bool create(Instance *self, Error *error) {
    const Job *job = &self->job;
    const Tuning *tuning = &self->tuning;
    Staged *state = self->state;
    size_t slots = staged_pinned_slots(tuning);
    size_t device_bytes = staged_device_bytes(tuning);
    state->slot_elements = staged_slot_elements(job, tuning->slot);
    bool ok =
        pinned_allocate(&state->pinned, slots * tuning->slot, job->gpu, job->threads, error) &&
        mapped_address(job->gpu, state->pinned.data, &state->mapped, error) &&
        (device_bytes == 0 || device_allocate(&state->device, device_bytes, error)) &&
        queues_create(&self->queues, job, tuning->streams, tuning->streams, true, error) &&
        expect_chunks(self, error);
    for (size_t i = 0; ok && i < slots; i++) {
        ok = event_create(&state->slots[i].returned, cudaEventDisableTiming, error);
    }
    workers_prepare(tuning->threads);
    return ok;
}

static char *slot_in(const Instance *self, char *ring, size_t slot) {
    return ring ? ring + slot * self->tuning.slot : NULL;
}

static Chunk chunk_at(const Instance *self, size_t index) {
    Staged *state = self->state;
    size_t slot = index % state->slot_count;
    Share share = staged_chunk(&state->cuts, index);
    Arrays data = arrays_part(state->data, share.first, share.count);
    return (Chunk){.index = index,
                   .slot = &state->slots[slot],
                   .lap = index / state->slot_count,
                   .stream = index % self->tuning.streams,
                   .data = data,
                   .pinned = arrays_packed(&data, slot_in(self, state->pinned.data, slot))};
}

// False if another thread has failed.
static bool wait_for(const Staged *state, const atomic_size_t *count, size_t least) {
    for (Waiting waiting = {0}; *count < least && !state->failed;) {
        wait_a_moment(&waiting, 1e-3);
    }
    return !state->failed;
}

// Without one, waiting for its stream is enough, and spares a short job an event.
static bool has_follower(const Instance *self, const Chunk *chunk) {
    const Staged *state = self->state;
    return chunk->index + self->tuning.streams < state->cuts.chunks &&
           state->slot_count > self->tuning.streams;
}

// Each stream owns a slot on the device, so stream order alone keeps those safe. The arrays lie
// side by side in a slot, so one copy takes all the inputs and one all the outputs.
static bool send_chunk(Instance *self, const Chunk *chunk, Error *error) {
    const Staged *state = self->state;
    char *slot = slot_in(self, state->mapped, chunk->index % state->slot_count);
    Arrays mapped = slot ? arrays_packed(&chunk->data, slot) : chunk->pinned;
    Route route = route_of(&self->tuning, &chunk->pinned, &mapped,
                           slot_in(self, state->device.data, chunk->stream), chunk->data.count);
    route.uploads = copies_joined(&route.uploads);
    route.downloads = copies_joined(&route.downloads);
    cudaStream_t stream = self->queues.streams[chunk->stream];
    return route_upload(&self->job, &self->tuning, &route, false, stream, error) &&
           queue_kernel(&self->queues, chunk->stream, &route.seen, error) &&
           route_download(&self->job, &self->tuning, &route, stream, error) &&
           (!has_follower(self, chunk) ||
            CUDA_OK(error, cudaEventRecord(chunk->slot->returned, stream)));
}

static void copy_piece(const Copies *copies, size_t piece, size_t pieces, bool past_cache) {
    for (size_t i = 0; i < copies->count; i++) {
        Share share = share_of(copies->bytes[i], 256, piece, pieces);
        char *to = (char *)copies->to[i] + share.first;
        const char *from = (const char *)copies->from[i] + share.first;
        if (past_cache) {
            copy_past_cache(to, from, share.count);
        } else {
            memcpy(to, from, share.count);
        }
    }
}

static bool fill_piece(Instance *self, size_t index, size_t piece, Error *error) {
    Staged *state = self->state;
    Chunk chunk = chunk_at(self, index);
    if (!wait_for(state, &chunk.slot->emptied_pieces, chunk.lap * state->pieces)) {
        return false;
    }
    Copies inputs = arrays_copies(&chunk.pinned, &chunk.data, UPLOADED);
    // The GPU is slow to read what is still in a core's cache. Only chunks that have to queue for
    // the link leave it by themselves.
    copy_piece(&inputs, piece, state->pieces, index == 0 || job_bytes(&self->job) <= SHORT_JOB);
    if (++chunk.slot->filled_pieces < (chunk.lap + 1) * state->pieces) {
        return true;
    }
    if (!wait_for(state, &state->sent_chunks, index) || !send_chunk(self, &chunk, error)) {
        return false;
    }
    state->sent_chunks++;
    return true;
}

static bool await_chunk(Instance *self, const Chunk *chunk, Error *error) {
    const Staged *state = self->state;
    return wait_for(state, &state->sent_chunks, chunk->index + 1) &&
           (has_follower(self, chunk)
                ? CUDA_OK(error, cudaEventSynchronize(chunk->slot->returned))
                : CUDA_OK(error, cudaStreamSynchronize(self->queues.streams[chunk->stream])));
}

// Only the thread with the first piece asks CUDA.
static bool empty_piece(Instance *self, size_t index, size_t piece, Error *error) {
    const Staged *state = self->state;
    Chunk chunk = chunk_at(self, index);
    if (piece == 0) {
        if (!await_chunk(self, &chunk, error)) {
            return false;
        }
        chunk.slot->returned_chunks++;
    }
    if (!wait_for(state, &chunk.slot->returned_chunks, chunk.lap + 1)) {
        return false;
    }
    Copies results = arrays_copies(&chunk.data, &chunk.pinned, DOWNLOADED);
    // A long job's results would only push the ring out of the cache.
    copy_piece(&results, piece, state->pieces, job_bytes(&self->job) > LONG_JOB);
    chunk.slot->emptied_pieces++;
    return true;
}

// Turn n fills chunk n, and then empties the slot that chunk n + 1 needs.
static void feed(void *context, size_t feeder, size_t feeders) {
    (void)feeders;
    Instance *self = context;
    Staged *state = self->state;
    Error *error = &state->errors[feeder];
    size_t ahead = state->slot_count - 1;
    int previous = 0;
    error_clear(error);
    bool ok = gpu_enter(self->job.gpu, &previous, error); // The current device is the thread's.
    while (ok) {
        size_t taken = state->next_piece++;
        size_t turn = taken / (2 * state->pieces);
        size_t piece = taken % (2 * state->pieces);
        if (turn >= state->cuts.chunks + ahead) {
            break;
        }
        if (piece < state->pieces) {
            ok = turn >= state->cuts.chunks || fill_piece(self, turn, piece, error);
        } else {
            ok = turn < ahead || empty_piece(self, turn - ahead, piece - state->pieces, error);
        }
    }
    if (!ok) {
        state->failed = true;
    }
    gpu_leave(previous, error);
}

static void begin(Instance *self, const Execution *execution) {
    const Job *job = &self->job;
    Staged *state = self->state;
    size_t threads = self->tuning.threads;
    // On such a device the host must not touch managed memory while any kernel runs.
    bool in_turn =
        (execution->kinds & 1U << MANAGED_MEMORY) && !job->gpu->facts.concurrent_managed_access;
    state->data = &execution->host;
    state->cuts = staged_cuts(job, state->slot_elements, execution->host.count);
    state->slot_count =
        in_turn ? 1 : min_size(staged_pinned_slots(&self->tuning), state->cuts.chunks);
    size_t bytes = shape_bytes(job->shape, CUT, staged_chunk(&state->cuts, 0).count);
    state->pieces = job_bytes(job) > LONG_JOB ? max_size(threads, bytes / SMALL_PIECE) : threads;
    state->next_piece = state->sent_chunks = 0;
    state->failed = false;
    for (Slot *slot = state->slots; slot < state->slots + state->slot_count; slot++) {
        slot->filled_pieces = slot->returned_chunks = slot->emptied_pieces = 0;
    }
}

static bool execute(Instance *self, const Execution *execution, Error *error) {
    const Staged *state = self->state;
    const Tuning *tuning = &self->tuning;
    for (size_t s = 0; s < tuning->streams; s++) {
        if (!queue_open(&self->queues, s, error)) {
            return false;
        }
    }
    begin(self, execution);
    workers_run(tuning->threads, feed, self);
    bool ok = true;
    for (size_t feeder = 0; feeder < tuning->threads; feeder++) {
        ok &= error_pass_on(error, &state->errors[feeder]);
    }
    for (size_t s = 0; ok && s < tuning->streams; s++) {
        ok = queue_close(&self->queues, s, error);
    }
    return ok && (!(self->job.shape->roles & ROLE_REDUCTION) ||
                  queues_finish(&self->queues, &execution->host, error));
}

static bool reset(Instance *self, const Arrays *host, int poison, Error *error) {
    (void)host;
    return device_fill(&((const Staged *)self->state)->device, poison, error);
}

static void destroy(Instance *self, Error *error) {
    Staged *state = self->state;
    for (size_t i = 0; i < MOST_SLOTS; i++) {
        event_destroy(state->slots[i].returned, error);
    }
    buffer_free(&state->device, error);
    buffer_free(&state->pinned, error);
}

const Strategy streams_staged_strategy = {
    .id = STRATEGY_STREAMS_STAGED,
    .state_size = sizeof(Staged),
    .allocate = allocate_malloc,
    .takes_any_memory = true,
    .check = check,
    .fit = staged_fit,
    .needs = staged_needs,
    .propose = staged_propose,
    .create = create,
    .execute = execute,
    .reset = reset,
    .destroy = destroy,
};
