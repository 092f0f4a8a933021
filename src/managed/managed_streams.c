// managed-streams: prefetches unified memory in chunks, so that one goes up while the one before it
// is computed and comes down.
//
// The driver starts a prefetch at once only on an idle stream, and defers one on a busy stream
// without blocking the caller. So three streams rotate: each chunk goes up on an idle one, and
// comes down behind its own kernel.
#include "managed/managed.h"

#include "managed/hints.h"

#include <math.h>

// The driver moves pages in blocks of this size, so prefetches begin and end at its multiples.
#define BLOCK (2 * MIB)
enum { ROTATING_STREAMS = 3 };

typedef struct {
    Hints hints;
    cudaEvent_t uploaded;
    cudaEvent_t computed;
} Rotation;

static bool check(const Job *job, Error *error) {
    return managed_check_prefetch(job, error) && job_can_be_cut(job, error);
}

static size_t chunk_elements(const Job *job, size_t chunks) {
    size_t each = divide_up(job->workload.elements, chunks);
    size_t a_block = round_up(divide_up(BLOCK, job->workload.element_bytes), job->shape->multiple);
    return min_size(job->workload.elements, round_up(each, a_block));
}

// Trials would have to allocate managed memory, so the number of chunks comes from a rule.
static Tuning fit(const Job *job, Tuning tuning) {
    size_t chunks =
        tuning.chunks ? tuning.chunks : 1 + (size_t)sqrt((double)job_bytes(job) / (double)BLOCK);
    tuning.chunks = divide_up(job->workload.elements, chunk_elements(job, chunks));
    tuning.streams = min_size(tuning.chunks, ROTATING_STREAMS);
    return tuning;
}

static bool create(Instance *self, Error *error) {
    Rotation *state = self->state;
    size_t streams = self->tuning.streams;
    size_t each = chunk_elements(&self->job, self->tuning.chunks);
    size_t elements = self->job.workload.elements;
    hints_choose(self, true);
    bool ok = queues_create(&self->queues, &self->job, streams, streams, false, error) &&
              event_create(&state->uploaded, cudaEventDisableTiming, error) &&
              event_create(&state->computed, cudaEventDisableTiming, error);
    for (size_t first = 0; ok && first < elements; first += each) {
        ok = queue_expect(&self->queues, first / each % streams, min_size(each, elements - first),
                          error);
    }
    return ok;
}

// The offset in an array of the block boundary next to an element, or one of the array's ends.
static size_t boundary(const Arrays *data, size_t index, size_t element, bool above) {
    const Array *array = &data->shape->arrays[index];
    size_t end = array_bytes(array, data->count);
    if (element == 0 || element >= data->count) {
        return element ? end : 0;
    }
    size_t skew = (uintptr_t)data->data[index] % BLOCK;
    size_t at = skew + (element + array->halo) * array->size;
    at = above ? round_up(at, BLOCK) : at / BLOCK * BLOCK;
    return min_size(end, at - min_size(at, skew));
}

// Going up, a chunk takes along the rest of its last block. Going down, it leaves that to the next.
static bool move(Instance *self, const Arrays *data, size_t first, size_t end, bool up,
                 cudaStream_t stream, Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < data->shape->count; i++) {
        Role role = data->shape->arrays[i].role;
        size_t from = boundary(data, i, first, up);
        size_t bytes = boundary(data, i, end, up) - from;
        if (up && role == ROLE_OUT) {
            ok = prefetch_output(self, data->data[i] + from, bytes, stream, error);
        } else if (role & (up ? UPLOADED : DOWNLOADED)) {
            ok = prefetch(&self->job, data->data[i] + from, bytes, up, stream, error);
        }
    }
    return ok;
}

// Neighbouring chunks can share a block, so each stage follows the same stage of the chunk before.
static bool follow(cudaEvent_t event, cudaStream_t stream, Error *error) {
    return CUDA_OK(error, cudaStreamWaitEvent(stream, event, 0)) &&
           CUDA_OK(error, cudaEventRecord(event, stream));
}

static bool execute(Instance *self, const Execution *execution, Error *error) {
    const Rotation *state = self->state;
    const Arrays *data = &execution->host;
    Queues *queues = &self->queues;
    size_t each = chunk_elements(&self->job, self->tuning.chunks);
    bool ok = managed_advise(self, data, error) &&
              move(self, data, 0, each, true, queues->streams[0], error) &&
              follow(state->uploaded, queues->streams[0], error) && queues_begin(queues, error);
    for (size_t first = 0, index = 0; ok && first < data->count; first += each) {
        size_t end = first + each;
        Arrays part = arrays_part(data, first, min_size(end, data->count) - first);
        ok = launch_chunk(queues, index, &part, error);
        cudaStream_t own = queues->streams[index];
        index = index + 1 < queues->count ? index + 1 : 0;
        cudaStream_t next = queues->streams[index];
        if (ok && end < data->count) {
            ok = CUDA_OK(error, cudaStreamSynchronize(next)) &&
                 move(self, data, end, end + each, true, next, error) &&
                 follow(state->uploaded, next, error);
        }
        ok = ok && follow(state->computed, own, error) &&
             move(self, data, first, end, false, own, error);
    }
    return ok && queues_end(queues, error) && queues_finish(queues, data, error);
}

static void destroy(Instance *self, Error *error) {
    const Rotation *state = self->state;
    event_destroy(state->computed, error);
    event_destroy(state->uploaded, error);
}

const Strategy managed_streams_strategy = {
    .id = STRATEGY_MANAGED_STREAMS,
    .state_size = sizeof(Rotation),
    .allocate = allocate_managed,
    .check = check,
    .fit = fit,
    .needs = managed_needs,
    .create = create,
    .bind = managed_bind,
    .execute = execute,
    .reset = managed_reset,
    .destroy = destroy,
};
