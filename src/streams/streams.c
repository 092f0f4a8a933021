// streams: cuts pinned data into chunks, so that one chunk uploads while the one before it is
// computed and the one before that downloads.
//
// The chunks pass through a small ring of slots in device memory, so the data may be larger than
// the GPU. cuts.c says where to cut, and route.c how a chunk travels.
#include "streams/streams.h"

#include "platform/copies.h"
#include "platform/graph.h"
#include "streams/cuts.h"
#include "streams/proposals.h"
#include "streams/ring.h"
#include "streams/route.h"

#include <stdlib.h>
#include <string.h>

// The streams of the per-engine schedule.
enum { COMPUTE_STREAM, UPLOAD_STREAM, DOWNLOAD_STREAM };

bool ring_create(Instance *self, Error *error) {
    const Job *job = &self->job;
    const Tuning *tuning = &self->tuning;
    Ring *ring = self->state;
    size_t slots = ring_slots(tuning);
    size_t kernel_streams = ring_kernel_streams(tuning);
    ring->slot_bytes = ring_slot_bytes(job, tuning);
    ring->slot_elements = largest_chunk(job, tuning);
    ring->starts = calloc(tuning->chunks + 1, sizeof *ring->starts);
    if (!ring->starts) {
        return FAIL_NO_MEMORY(error);
    }
    bool ok =
        (ring->slot_bytes == 0 ||
         device_allocate(&ring->memory, slots * ring->slot_bytes, error)) &&
        queues_create(&self->queues, job, tuning->streams, kernel_streams, true, error) &&
        (tuning->graph != GRAPH_ON || event_create(&ring->junction, cudaEventDisableTiming, error));
    for (size_t i = 0; ok && tuning->schedule == PER_ENGINE && i < slots * LANE_COUNT; i++) {
        ok = event_create(&ring->done[i / LANE_COUNT][i % LANE_COUNT], cudaEventDisableTiming,
                          error);
    }
    for (size_t i = 0; ok && i < tuning->chunks; i++) {
        ring->starts[i + 1] = chunk_start(job, tuning, i + 1);
        ok = queue_expect(&self->queues, i % kernel_streams, ring->starts[i + 1] - ring->starts[i],
                          error);
    }
    return ok;
}

void ring_destroy(Instance *self, Error *error) {
    Ring *ring = self->state;
    graph_destroy(&ring->graph, error);
    event_destroy(ring->junction, error);
    for (size_t i = 0; i < COUNT_OF(ring->done) * LANE_COUNT; i++) {
        event_destroy(ring->done[i / LANE_COUNT][i % LANE_COUNT], error);
    }
    buffer_free(&ring->memory, error);
    free(ring->starts);
}

// The textbook schedule. Each stream owns a slot, so stream order alone keeps the slots safe.
static bool queue_round_robin(Instance *self, size_t chunk, Route *route, Error *error) {
    size_t index = chunk % self->tuning.streams;
    cudaStream_t stream = self->queues.streams[index];
    return route_upload(&self->job, &self->tuning, route, false, stream, error) &&
           queue_kernel(&self->queues, index, &route->seen, error) &&
           route_download(&self->job, &self->tuning, route, stream, error);
}

// One stream for each engine, joined by events, so that chunks never compete for an engine. A wait
// binds to the event's latest record, which for a reused slot is that of its previous chunk.
static bool queue_per_engine(Instance *self, size_t chunk, Route *route, Error *error) {
    const Ring *ring = self->state;
    cudaStream_t up = self->queues.streams[UPLOAD_STREAM];
    cudaStream_t compute = self->queues.streams[COMPUTE_STREAM];
    cudaStream_t down = self->queues.streams[DOWNLOAD_STREAM];
    size_t slots = ring_slots(&self->tuning);
    const cudaEvent_t *done = ring->done[chunk % slots];

    // An upload may overwrite inputs that have been read, and in-place arrays that have come down.
    Lane last_use = self->job.shape->roles & ROLE_IN_PLACE ? DOWNLOAD : KERNEL;
    if (chunk >= slots && !(CUDA_OK(error, cudaStreamWaitEvent(up, done[last_use], 0)) &&
                            CUDA_OK(error, cudaStreamWaitEvent(compute, done[DOWNLOAD], 0)))) {
        return false;
    }
    return route_upload(&self->job, &self->tuning, route, !ring->recording, up, error) &&
           CUDA_OK(error, cudaEventRecord(done[UPLOAD], up)) &&

           CUDA_OK(error, cudaStreamWaitEvent(compute, done[UPLOAD], 0)) &&
           queue_kernel(&self->queues, COMPUTE_STREAM, &route->seen, error) &&
           CUDA_OK(error, cudaEventRecord(done[KERNEL], compute)) &&

           CUDA_OK(error, cudaStreamWaitEvent(down, done[KERNEL], 0)) &&
           route_download(&self->job, &self->tuning, route, down, error) &&
           CUDA_OK(error, cudaEventRecord(done[DOWNLOAD], down));
}

// One kernel brings a chunk up and takes the one before it down. `waiting` is that one's download.
static bool queue_two_way(Instance *self, const Route *route, Copies *waiting, Error *error) {
    bool ok =
        copy_by_kernel(self->job.gpu, &route->uploads, waiting, self->queues.streams[0], error) &&
        queue_kernel(&self->queues, 0, &route->seen, error);
    *waiting = route->downloads;
    return ok;
}

// A count below the plan's ends at an earlier chunk.
bool streams_queue(Instance *self, const Execution *execution, Error *error) {
    const Ring *ring = self->state;
    const Tuning *tuning = &self->tuning;
    size_t count = execution->host.count;
    Copies waiting;
    waiting.count = 0;
    bool ok = true;
    for (size_t s = 0; ok && s < self->queues.kernel_streams; s++) {
        ok = queue_open(&self->queues, s, error);
    }
    for (size_t i = 0; ok && ring->starts[i] < count; i++) {
        size_t length = min_size(ring->starts[i + 1], count) - ring->starts[i];
        Arrays host = arrays_part(&execution->host, ring->starts[i], length);
        Arrays mapped = arrays_part(&execution->mapped, ring->starts[i], length);
        char *slot = ring->memory.data
                         ? ring->memory.data + i % ring_slots(tuning) * ring->slot_bytes
                         : NULL;
        Route route = route_of(tuning, &host, &mapped, slot, ring->slot_elements);
        if (tuning->schedule == TWO_WAY) {
            ok = queue_two_way(self, &route, &waiting, error);
        } else {
            ok = (tuning->schedule == PER_ENGINE ? queue_per_engine
                                                 : queue_round_robin)(self, i, &route, error);
        }
    }
    ok = ok && (waiting.count == 0 ||
                copy_by_kernel(self->job.gpu, NULL, &waiting, self->queues.streams[0], error));
    for (size_t s = 0; ok && s < self->queues.kernel_streams; s++) {
        ok = queue_close(&self->queues, s, error);
    }
    return ok;
}

static bool make_wait(cudaStream_t waiter, cudaStream_t awaited, cudaEvent_t event, Error *error) {
    return CUDA_OK(error, cudaEventRecord(event, awaited)) &&
           CUDA_OK(error, cudaStreamWaitEvent(waiter, event, 0));
}

// A graph is recorded on one stream, from which the others branch off and to which they return.
static bool queue_for_graph(void *context, Error *error) {
    Instance *self = context;
    const Ring *ring = self->state;
    const cudaStream_t *streams = self->queues.streams;
    bool ok = true;
    for (size_t s = 1; ok && s < self->queues.count; s++) {
        ok = make_wait(streams[s], streams[0], ring->junction, error);
    }
    ok = ok && streams_queue(self, &ring->recorded, error);
    for (size_t s = 1; ok && s < self->queues.count; s++) {
        ok = make_wait(streams[0], streams[s], ring->junction, error);
    }
    return ok;
}

bool ring_bind(Instance *self, const Execution *execution, Error *error) {
    Ring *ring = self->state;
    graph_destroy(&ring->graph, error);
    if (!execution || self->tuning.graph != GRAPH_ON ||
        execution_memory(execution) != PINNED_MEMORY) {
        return error->kind == ERROR_NONE;
    }
    ring->recorded = *execution;
    if (self->job.pipeline->argument_size > 0) {
        memcpy(ring->arguments, execution->host.arguments, self->job.pipeline->argument_size);
    }
    ring->recording = true;
    bool ok = graph_record(&ring->graph, self->queues.streams[0], queue_for_graph, self, error);
    ring->recording = false;
    if (ok && !ring->graph) {
        self->tuning.graph = GRAPH_OFF;
    }
    return ok;
}

// A graph holds the arguments that it was recorded with.
static bool has_graph_for(const Instance *self, const Execution *execution) {
    const Ring *ring = self->state;
    const Arrays *host = &execution->host;
    const Arrays *recorded = &ring->recorded.host;
    size_t argument_size = self->job.pipeline->argument_size;
    return ring->graph && host->count == recorded->count && host->origin == recorded->origin &&
           same_arrays(host, recorded, EVERY_ROLE) &&
           same_arrays(&execution->mapped, &ring->recorded.mapped, EVERY_ROLE) &&
           (argument_size == 0 || memcmp(host->arguments, ring->arguments, argument_size) == 0);
}

bool ring_start(Instance *self, const Execution *execution, Error *error) {
    const Ring *ring = self->state;
    return has_graph_for(self, execution)
               ? CUDA_OK(error, cudaGraphLaunch(ring->graph, self->queues.streams[0]))
               : streams_queue(self, execution, error);
}

bool ring_execute(Instance *self, const Execution *execution, Error *error) {
    const Ring *ring = self->state;
    if (!has_graph_for(self, execution)) {
        return streams_queue(self, execution, error) &&
               queues_finish(&self->queues, &execution->host, error);
    }
    cudaStream_t stream = self->queues.streams[0];
    if (!CUDA_OK(error, cudaGraphLaunch(ring->graph, stream)) ||
        !CUDA_OK(error, cudaStreamSynchronize(stream))) {
        return false;
    }
    queues_combine(&self->queues, &execution->host);
    return true;
}

bool ring_reset(Instance *self, const Arrays *host, int poison, Error *error) {
    (void)host;
    return device_fill(&((const Ring *)self->state)->memory, poison, error);
}

const Strategy streams_strategy = {
    .id = STRATEGY_STREAMS,
    .state_size = sizeof(Ring),
    .allocate = allocate_pinned,
    .check = streams_check,
    .fit = streams_fit,
    .needs = streams_needs,
    .propose = streams_propose,
    .create = ring_create,
    .bind = ring_bind,
    .execute = ring_execute,
    .start = ring_start,
    .reset = ring_reset,
    .destroy = ring_destroy,
};
