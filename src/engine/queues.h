// A strategy's streams, with what the kernel needs on each: the constants on the GPU, a partial
// result for every reduction, and the pipeline's context for each count.
//
// An execution is: queues_load, then on each kernel stream queue_open, launches and queue_close,
// then queues_finish.
#pragma once

#include "engine/constants.h"

typedef struct RangeContexts RangeContexts;

typedef struct {
    const Job *job;
    cudaStream_t streams[MAX_STREAMS];
    size_t count;
    size_t kernel_streams; // The leading ones; the rest only copy.
    Constants constants;
    Buffer partials;      // The identities, then a partial result for each kernel stream.
    Buffer partials_home; // The same in pinned memory.
    RangeContexts *contexts;
} Queues;

enum { DEFAULT_STREAM = 0 }; // As the count of queues_create: one kernel stream, CUDA's default.

// What queues_create and queues_load take.
size_t queues_device_bytes(const Job *job, size_t kernel_streams);
// With `own_constants`, kernels see a copy of the constants in device memory.
bool queues_create(Queues *queues, const Job *job, size_t count, size_t kernel_streams,
                   bool own_constants, Error *error);
// Accepts a zeroed struct, and waits for queued work.
void queues_destroy(Queues *queues, Error *error);

// Runs the pipeline's hook for a count that the stream will see, so that no execution has to.
bool queue_expect(Queues *queues, size_t stream, size_t count, Error *error);

// Uploads the constants if they may have changed, and waits.
bool queues_load(Queues *queues, const Execution *execution, Error *error);

bool queue_open(const Queues *queues, size_t stream, Error *error);
// Queues launches `from` up to `to` of the kernel, on arrays that the GPU can address.
bool queue_steps(Queues *queues, size_t stream, const Arrays *arrays, size_t from, size_t to,
                 Error *error);
// Queues all the launches.
bool queue_kernel(Queues *queues, size_t stream, const Arrays *arrays, Error *error);
bool queue_close(const Queues *queues, size_t stream, Error *error);

// Waits for every stream, even after a failure.
bool queues_wait(const Queues *queues, Error *error);
// Once the streams are idle, writes the reductions' results.
void queues_combine(const Queues *queues, const Arrays *host);
// Waits, then combines.
bool queues_finish(const Queues *queues, const Arrays *host, Error *error);

// Brings the in-place arrays of the share that the host works on from one side to the other.
typedef bool (*MoveShare)(void *context, const Arrays *to, const Arrays *from, bool to_gpu,
                          Error *error);
// Opens stream 0 and queues all the launches there, with the host's turns between them. `move` is
// NULL for memory that both sides reach.
bool queue_with_host_turns(Queues *queues, const Arrays *host, const Arrays *on_gpu, MoveShare move,
                           void *context, Error *error);
// A whole execution on stream 0, for memory that both the kernel and the host can reach.
bool queue_run_in_place(Queues *queues, const Arrays *host, const Arrays *on_gpu, Error *error);
