// A strategy's streams, with what the kernel needs on each: the constants on the GPU, a partial
// result for every reduction, and the pipeline's context for each count.
//
// An execution is: queues_load, then launch_whole or else launch_chunk between queues_begin and
// queues_end, then queues_finish.
#pragma once

#include "engine/constants.h"

typedef struct RangeContexts RangeContexts;

// Zero it before queues_create.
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
// It creates those of `count` streams that the strategy has not. With `own_constants`, kernels see
// a copy of the constants in device memory.
bool queues_create(Queues *queues, const Job *job, size_t count, size_t kernel_streams,
                   bool own_constants, Error *error);
// Accepts a zeroed struct, and waits for queued work.
void queues_destroy(Queues *queues, Error *error);

// Runs the pipeline's hook for a count that the stream will see, so that no execution has to.
bool queue_expect(Queues *queues, size_t stream, size_t count, Error *error);

// Uploads the constants if they may have changed, and waits.
bool queues_load(Queues *queues, const Execution *execution, Error *error);

// These two queue the start of each kernel stream's partial results, and their download.
bool queues_begin(const Queues *queues, Error *error);
bool queues_end(const Queues *queues, Error *error);
// Queues all the launches of the kernel on one range, in arrays that the GPU can address.
bool launch_chunk(Queues *queues, size_t stream, const Arrays *arrays, Error *error);
// Only the launches `from` up to `to`.
bool launch_steps(Queues *queues, size_t stream, const Arrays *arrays, size_t from, size_t to,
                  Error *error);

// Waits for every stream, even after a failure.
bool queues_wait(const Queues *queues, Error *error);
// Once the streams are idle, writes the reductions' results.
void queues_combine(const Queues *queues, const Arrays *host);
// Waits, then combines.
bool queues_finish(const Queues *queues, const Arrays *host, Error *error);

// An execution on whole arrays, on stream 0.
typedef struct Run {
    Queues *queues;
    const Execution *execution;
    // Brings some arrays to the other side, for the host's turns. NULL if both sides reach them.
    bool (*move)(const struct Run *run, const Arrays *to, const Arrays *from, Role roles,
                 bool to_gpu, Error *error);
    void *context;
} Run;

// Queues all the launches, with the host's turns between them, and the download of any reductions.
bool launch_whole(const Run *run, const Arrays *on_gpu, Error *error);
