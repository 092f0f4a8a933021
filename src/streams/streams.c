// streams: cut pinned arrays into chunks, and give the chunks to several streams in turn. One chunk
// uploads while the one before it is computed and the one before that downloads.
//
//   cudaHostAlloc, cudaMalloc, cudaStreamCreate
//   for each chunk:    cudaMemcpyAsync    launch    cudaMemcpyAsync
//   wait
//
// This is the textbook form, which `--chunks 8 --streams 4` runs. The tuner also tries those of
// schedules.c, and graph.c replays any of them. staged.c and registered.c start from pageable
// memory.
//
// A launch calls the pipeline's own function, such as that in workloads/vector_add/kernel.cu.
#include "streams/streams.h"

#include "streams/graph.h"
#include "streams/tuning.h"

// Allocate

static bool allocate_on_host(Buffer *buffer, size_t bytes, const Job *job, Error *error) {
    // Huge pages that cudaHostRegister has pinned are as fast, and ready several times sooner.
    if (!try_pinning_huge_pages(buffer, bytes, job->gpu, job->threads, error) || buffer->data) {
        return buffer->data != NULL;
    }
    void *data = NULL;
    bool ok =
        ALLOCATED(error, cudaHostAlloc(&data, bytes, pinned_flags(job->gpu)), "pinned host", bytes);
    *buffer = (Buffer){ok ? data : NULL, bytes, release_by_free_host};
    return ok;
}

// The GPU holds only a slot for each stream, so the data may be larger than its memory.
bool streams_create(Instance *self, Error *error) {
    const Tuning *tuning = &self->tuning;
    Streams *state = self->state;
    Queues *queues = &self->queues;
    void *slots = NULL;
    size_t bytes = slot_count(tuning) * slot_bytes(&self->job, tuning);
    bool ok = bytes == 0 || ALLOCATED(error, cudaMalloc(&slots, bytes), "device", bytes);
    state->slots = (Buffer){ok ? slots : NULL, bytes, release_by_cuda_free};
    while (ok && queues->count < tuning->streams) {
        ok = CUDA_OK(error, cudaStreamCreateWithFlags(&queues->streams[queues->count],
                                                      cudaStreamNonBlocking));
        queues->count += ok;
    }
    return ok &&
           queues_create(queues, &self->job, queues->count, kernel_streams(tuning), true, error) &&
           schedule_create(self, error);
}

// Copy

static bool copy(const Arrays *to, const Arrays *from, Role roles, enum cudaMemcpyKind kind,
                 cudaStream_t stream, Error *error) {
    Copies copies = arrays_copies(to, from, roles);
    bool ok = true;
    for (size_t i = 0; ok && i < copies.count; i++) {
        ok = CUDA_OK(error,
                     cudaMemcpyAsync(copies.to[i], copies.from[i], copies.bytes[i], kind, stream));
    }
    return ok;
}

// Copy, launch and copy each chunk, then wait

// Each stream owns a slot, so stream order alone keeps a chunk from overwriting the one before.
static bool queue_chunks(Instance *self, const Execution *execution, Error *error) {
    const Streams *state = self->state;
    bool ok = true;
    for (size_t chunk = 0; ok && state->starts[chunk] < execution->host.count; chunk++) {
        size_t turn = chunk % self->tuning.streams;
        cudaStream_t stream = self->queues.streams[turn];
        Arrays host = chunk_of(self, &execution->host, chunk);
        Arrays device = arrays_in_slot(&host, slot_for(self, chunk), state->slot_elements);
        ok = copy(&device, &host, UPLOADED, cudaMemcpyHostToDevice, stream, error) &&
             launch_chunk(&self->queues, turn, &device, error) &&
             copy(&host, &device, DOWNLOADED, cudaMemcpyDeviceToHost, stream, error);
    }
    return ok;
}

bool streams_execute(Instance *self, const Execution *execution, Error *error) {
    bool ok = streams_start(self, execution, error);
    size_t busy = graph_serves(self, execution) ? 1 : self->queues.count;
    for (size_t i = 0; ok && i < busy; i++) {
        ok = CUDA_OK(error, cudaStreamSynchronize(self->queues.streams[i]));
    }
    if (ok) {
        queues_combine(&self->queues, &execution->host);
    }
    return ok;
}

// What memstrat needs besides; engine/strategy.h describes each.

static bool queue(Instance *self, const Execution *execution, Error *error) {
    return queues_begin(&self->queues, error) &&
           (is_textbook(&self->tuning) ? queue_chunks : schedule_queue)(self, execution, error) &&
           queues_end(&self->queues, error);
}

bool streams_start(Instance *self, const Execution *execution, Error *error) {
    return graph_serves(self, execution) ? graph_replay(self, error)
                                         : queue(self, execution, error);
}

bool streams_bind(Instance *self, const Execution *execution, Error *error) {
    return graph_record_anew(self, execution, queue, error);
}

bool streams_reset(Instance *self, const Arrays *host, int poison, Error *error) {
    (void)host;
    return device_fill(&((const Streams *)self->state)->slots, poison, error);
}

void streams_destroy(Instance *self, Error *error) {
    graph_record_anew(self, NULL, queue, error);
    schedule_destroy(self, error);
    buffer_free(&((Streams *)self->state)->slots, error);
}

const Strategy streams_strategy = {
    STRATEGY_STREAMS,  sizeof(Streams),      allocate_on_host,          .check = streams_check,
    STREAMS_FUNCTIONS, .bind = streams_bind, .destroy = streams_destroy};
