// streams: cuts pinned data into chunks, so that one chunk uploads while the one before it is
// computed and the one before that downloads.
//
// The chunks pass through a small ring of slots in device memory, so the data may be larger than
// the GPU. plan.c says where to cut; to copy this file, take the plan that memstrat printed and
// leave out the tuner.
#include "pipeline/strategy.h"

#include "base/clock.h"
#include "streams/plan.h"
#include "streams/tuner.h"

#include <math.h>

typedef struct {
    Arrays device;
    cudaEvent_t done[LANE_COUNT]; // Per-engine only: each stage's end, for the slot's last chunk.
} Slot;

typedef struct {
    Plan plan;
    Buffer memory;
    Slot slots[MAX_STREAMS];
    cudaStream_t streams[MAX_STREAMS];
} Ring;

typedef struct {
    size_t index;
    size_t first;
    size_t count;
    const Slot *slot;
    Copies uploads;
    Copies downloads;
} Chunk;

static bool ring_create(Ring *ring, const Job *job, const Plan *plan, Error *error) {
    ring->plan = *plan;
    bool ok = buffer_allocate(&ring->memory, DEVICE_MEMORY, plan_device_bytes(job, plan), job->gpu,
                              job->team, error);
    size_t slot_elements = plan_slot_elements(plan, job->workload.elements);
    size_t slot_bytes = arrays_packed_bytes(&job->shape, slot_elements);
    for (size_t s = 0; ok && s < plan_slots(plan); s++) {
        Slot *slot = &ring->slots[s];
        slot->device =
            arrays_packed(&job->shape, ring->memory.data + s * slot_bytes, slot_elements);
        for (Lane stage = 0; ok && plan->schedule == PER_ENGINE && stage < LANE_COUNT; stage++) {
            ok = event_create(&slot->done[stage], cudaEventDisableTiming, error);
        }
    }
    for (size_t s = 0; ok && s < plan->streams; s++) {
        ok = stream_create(&ring->streams[s], error);
    }
    return ok;
}

static void ring_destroy(Ring *ring, Error *error) {
    for (size_t s = 0; s < MAX_STREAMS; s++) {
        stream_destroy(ring->streams[s], error);
        for (Lane stage = 0; stage < LANE_COUNT; stage++) {
            event_destroy(ring->slots[s].done[stage], error);
        }
    }
    buffer_free(&ring->memory, error);
    *ring = (Ring){0};
}

// A download at full speed delays the read requests of the upload, which share its direction of
// the link, and the upload is what bounds the run. The engine pauses for a few microseconds between
// copies, so downloading in small pieces lets those requests through.
static bool download(const Copies *copies, size_t piece, cudaStream_t stream, Error *error) {
    bool ok = true;
    for (size_t i = 0; i < copies->count; i++) {
        size_t bytes = copies->bytes[i];
        size_t step = piece ? piece : bytes;
        for (size_t at = 0; ok && at < bytes; at += step) {
            ok = CUDA_OK(
                error, cudaMemcpyAsync((char *)copies->to[i] + at, (char *)copies->from[i] + at,
                                       min_size(step, bytes - at), cudaMemcpyDeviceToHost, stream));
        }
    }
    return ok;
}

// The textbook schedule. Each stream owns a slot, so stream order alone keeps the slots safe.
static bool queue_round_robin(const Job *job, const Ring *ring, Chunk *chunk, Error *error) {
    cudaStream_t stream = ring->streams[chunk->index % ring->plan.streams];
    return copy_each(&chunk->uploads, cudaMemcpyHostToDevice, stream, error) &&
           job_launch(job, &chunk->slot->device, chunk->first, chunk->count, stream, error) &&
           download(&chunk->downloads, ring->plan.download_piece, stream, error);
}

// One stream for each engine, joined by events, so that chunks never compete for an engine. A wait
// binds to the event's latest record, which for a reused slot is that of its previous chunk.
static bool queue_per_engine(const Job *job, const Ring *ring, Chunk *chunk, Error *error) {
    cudaStream_t up = ring->streams[UPLOAD];
    cudaStream_t compute = ring->streams[KERNEL];
    cudaStream_t down = ring->streams[DOWNLOAD];
    const cudaEvent_t *done = chunk->slot->done;

    bool reused = chunk->index >= plan_slots(&ring->plan);
    if (reused && !(CUDA_OK(error, cudaStreamWaitEvent(up, done[KERNEL], 0)) &&
                    CUDA_OK(error, cudaStreamWaitEvent(compute, done[DOWNLOAD], 0)))) {
        return false;
    }
    return upload_batch(job->gpu, &chunk->uploads, up, error) &&
           CUDA_OK(error, cudaEventRecord(done[UPLOAD], up)) &&

           CUDA_OK(error, cudaStreamWaitEvent(compute, done[UPLOAD], 0)) &&
           job_launch(job, &chunk->slot->device, chunk->first, chunk->count, compute, error) &&
           CUDA_OK(error, cudaEventRecord(done[KERNEL], compute)) &&

           CUDA_OK(error, cudaStreamWaitEvent(down, done[KERNEL], 0)) &&
           download(&chunk->downloads, ring->plan.download_piece, down, error) &&
           CUDA_OK(error, cudaEventRecord(done[DOWNLOAD], down));
}

static bool run(Instance *self, Error *error) {
    const Job *job = self->job;
    const Ring *ring = self->state;
    const Plan *plan = &ring->plan;
    bool ok = true;
    for (size_t i = 0; ok && i < plan->chunks; i++) {
        Chunk chunk = {.index = i, .slot = &ring->slots[i % plan_slots(plan)]};
        chunk.first = plan_chunk_start(plan, job->workload.elements, i);
        chunk.count = plan_chunk_start(plan, job->workload.elements, i + 1) - chunk.first;
        Arrays host = arrays_from(&self->host.arrays, chunk.first);
        chunk.uploads = input_copies(&chunk.slot->device, &host, chunk.count);
        chunk.downloads = output_copies(&host, &chunk.slot->device, chunk.count);
        ok = plan->schedule == PER_ENGINE ? queue_per_engine(job, ring, &chunk, error)
                                          : queue_round_robin(job, ring, &chunk, error);
    }
    for (size_t s = 0; ok && s < plan->streams; s++) {
        ok = CUDA_OK(error, cudaStreamSynchronize(ring->streams[s]));
    }
    return ok;
}

static bool check(const Job *job, Needs *needs, Error *error) {
    (void)error;
    Plan leanest = leanest_plan(job);
    needs->device_bytes = plan_device_bytes(job, &leanest);
    return true;
}

static bool setup(Instance *self, Error *error) {
    const Job *job = self->job;
    return storage_allocate(&self->host, job, PINNED_MEMORY, job->workload.elements, error);
}

// New streams are slow at first, which a short run would show; so short runs are repeated.
static bool try_plan(void *context, const Plan *plan, double *seconds, Error *error) {
    Instance *self = context;
    bool ok = ring_create(self->state, self->job, plan, error);
    double spent_s = 0;
    *seconds = INFINITY;
    for (int runs = 0; ok && runs < 4 && spent_s < 2e-3; runs++) {
        int64_t start = clock_now();
        ok = run(self, error);
        double run_s = seconds_since(start);
        *seconds = fmin(*seconds, run_s);
        spent_s += run_s;
    }
    ring_destroy(self->state, error);
    return error->kind == ERROR_NONE;
}

static bool tune(Instance *self, Error *error) {
    if (!choose_plan(self->job, &self->host.arrays, try_plan, self, &self->plan, error)) {
        return false;
    }
    self->device_bytes = plan_device_bytes(self->job, &self->plan);
    return ring_create(self->state, self->job, &self->plan, error);
}

static bool prepare(Instance *self, int poison, Error *error) {
    return poison_device_buffer(&((const Ring *)self->state)->memory, poison, error);
}

static void teardown(Instance *self, Error *error) {
    ring_destroy(self->state, error);
}

const Strategy streams_strategy = {
    .state_size = sizeof(Ring),
    .check = check,
    .setup = setup,
    .tune = tune,
    .prepare = prepare,
    .run = run,
    .teardown = teardown,
};
