#include "streams/schedules.h"

#include "platform/copies.h"
#include "platform/handles.h"
#include "streams/route.h"
#include "streams/tuning.h"

#include <stdlib.h>

// The streams of the per-engine schedule.
enum { COMPUTE_STREAM, UPLOAD_STREAM, DOWNLOAD_STREAM };

bool schedule_create(Instance *self, Error *error) {
    const Job *job = &self->job;
    const Tuning *tuning = &self->tuning;
    Streams *state = self->state;
    state->slot_bytes = slot_bytes(job, tuning);
    state->slot_elements = largest_chunk(job, tuning);
    state->starts = calloc(tuning->chunks + 1, sizeof *state->starts);
    bool ok = state->starts || FAIL_NO_MEMORY(error);
    size_t events = tuning->schedule == PER_ENGINE ? slot_count(tuning) * LANE_COUNT : 0;
    for (size_t i = 0; ok && i < events; i++) {
        ok = event_create(&state->done[i / LANE_COUNT][i % LANE_COUNT], cudaEventDisableTiming,
                          error);
    }
    for (size_t i = 0; ok && i < tuning->chunks; i++) {
        state->starts[i + 1] = chunk_start(job, tuning, i + 1);
        ok = queue_expect(&self->queues, i % kernel_streams(tuning),
                          state->starts[i + 1] - state->starts[i], error);
    }
    return ok;
}

void schedule_destroy(Instance *self, Error *error) {
    Streams *state = self->state;
    for (size_t i = 0; i < COUNT_OF(state->done) * LANE_COUNT; i++) {
        event_destroy(state->done[i / LANE_COUNT][i % LANE_COUNT], error);
    }
    free(state->starts);
}

Arrays chunk_of(const Instance *self, const Arrays *whole, size_t chunk) {
    const size_t *starts = ((const Streams *)self->state)->starts;
    return arrays_part(whole, starts[chunk],
                       min_size(starts[chunk + 1], whole->count) - starts[chunk]);
}

char *slot_for(const Instance *self, size_t chunk) {
    const Streams *state = self->state;
    return state->slots.data
               ? state->slots.data + chunk % slot_count(&self->tuning) * state->slot_bytes
               : NULL;
}

bool is_textbook(const Tuning *tuning) {
    return tuning->schedule == ROUND_ROBIN && tuning->copies == BY_ENGINE &&
           tuning->direct == DIRECT_NONE && tuning->download_piece == 0;
}

// One stream for each engine, joined by events, so that chunks never compete for an engine. A wait
// binds to the event's latest record, which for a reused slot is that of its previous chunk.
static bool queue_per_engine(Instance *self, size_t chunk, Route *route, Error *error) {
    const Streams *state = self->state;
    cudaStream_t up = self->queues.streams[UPLOAD_STREAM];
    cudaStream_t compute = self->queues.streams[COMPUTE_STREAM];
    cudaStream_t down = self->queues.streams[DOWNLOAD_STREAM];
    size_t slots = slot_count(&self->tuning);
    const cudaEvent_t *done = state->done[chunk % slots];

    // An upload may overwrite inputs that have been read, and in-place arrays that have come down.
    Lane last_use = self->job.shape->roles & ROLE_IN_PLACE ? DOWNLOAD : KERNEL;
    if (chunk >= slots && !(CUDA_OK(error, cudaStreamWaitEvent(up, done[last_use], 0)) &&
                            CUDA_OK(error, cudaStreamWaitEvent(compute, done[DOWNLOAD], 0)))) {
        return false;
    }
    return route_upload(&self->job, &self->tuning, route, !state->recording, up, error) &&
           CUDA_OK(error, cudaEventRecord(done[UPLOAD], up)) &&

           CUDA_OK(error, cudaStreamWaitEvent(compute, done[UPLOAD], 0)) &&
           launch_chunk(&self->queues, COMPUTE_STREAM, &route->seen, error) &&
           CUDA_OK(error, cudaEventRecord(done[KERNEL], compute)) &&

           CUDA_OK(error, cudaStreamWaitEvent(down, done[KERNEL], 0)) &&
           route_download(&self->job, &self->tuning, route, down, error) &&
           CUDA_OK(error, cudaEventRecord(done[DOWNLOAD], down));
}

// One kernel brings a chunk up and takes the one before it down. `waiting` is that one's download.
static bool queue_two_way(Instance *self, const Route *route, Copies *waiting, Error *error) {
    bool ok =
        copy_by_kernel(self->job.gpu, &route->uploads, waiting, self->queues.streams[0], error) &&
        launch_chunk(&self->queues, 0, &route->seen, error);
    *waiting = route->downloads;
    return ok;
}

bool schedule_queue(Instance *self, const Execution *execution, Error *error) {
    const Streams *state = self->state;
    const Tuning *tuning = &self->tuning;
    Copies waiting;
    waiting.count = 0;
    bool ok = true;
    for (size_t i = 0; ok && state->starts[i] < execution->host.count; i++) {
        Arrays host = chunk_of(self, &execution->host, i);
        Arrays mapped = chunk_of(self, &execution->mapped, i);
        Route route = route_of(tuning, &host, &mapped, slot_for(self, i), state->slot_elements);
        if (tuning->schedule == ROUND_ROBIN) {
            ok = route_queue(&self->queues, tuning, &route, i % tuning->streams, error);
        } else {
            ok = tuning->schedule == PER_ENGINE ? queue_per_engine(self, i, &route, error)
                                                : queue_two_way(self, &route, &waiting, error);
        }
    }
    return ok && (waiting.count == 0 ||
                  copy_by_kernel(self->job.gpu, NULL, &waiting, self->queues.streams[0], error));
}
