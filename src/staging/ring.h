// Passes chunks of host memory through slots of pinned memory, on several threads.
//
// Each chunk is loaded into a slot, sent to the GPU, awaited, and unloaded. One core copies at a
// fraction of the link's rate, and the link likes large copies. So threads share each slot, a piece
// at a time. No slot waits for another, so a thread that loses its core holds up only its own.
#pragma once

#include "base/arrays.h"
#include "platform/device.h"
#include "platform/tasks.h"
#include "staging/host_copy.h"

enum { MAX_SLOTS = 32 };

// One run of a staging ring.
typedef struct {
    // What to copy into the slot and out of it. Either may be NULL. Any thread may call them.
    Copies (*loads)(void *context, size_t chunk, size_t slot);
    Copies (*unloads)(void *context, size_t chunk, size_t slot);
    // Queues the chunk's work on a stream, and tells which. One thread calls it at a time.
    bool (*send)(void *context, size_t chunk, size_t slot, cudaStream_t *stream, Error *error);
    void *context;

    size_t chunks;
    size_t slots;
    size_t threads;
    size_t least_pieces; // Of each copying, which is otherwise cut into `piece_bytes`.
    size_t piece_bytes;
    bool is_long; // Its data would not stay in the cores' own caches anyway.
    bool cuda_only_on_caller;
    bool stops_when_crowded; // It then ends after the chunks that it has begun.
    bool leaves_in_flight;   // It ends once all is sent.
    const Copies *outputs; // May be NULL. Pages there that were never touched are made in advance.
    // May be NULL. If not, the host's side of each copy is a place in this array, as if it were
    // contiguous.
    const Strided *strided;
} Transfer;

// Its members are private. Zero it, and keep it where it is.
typedef struct {
    const Gpu *gpu;
    Transfer transfer;
    bool demotes;
    struct Slot {
        _Alignas(CACHE_LINE) atomic_long unclaimed;
        atomic_size_t unfinished;
        size_t pieces;
        Copies copies;
        cudaEvent_t returned;
    } * slots;
    size_t slot_count;
    // Apart from the slots, as every thread reads these for each piece.
    _Atomic unsigned char states[MAX_SLOTS];
    atomic_size_t chunk_in[MAX_SLOTS];

    atomic_size_t next_chunk;
    atomic_size_t busy_slots;
    atomic_size_t stalls;
    size_t page_steps;
    atomic_size_t next_page_step;
    atomic_bool sending;
    atomic_bool watched;
    atomic_bool failed;
    atomic_bool caller_sleeps;
    atomic_uint progress;
    Error error;
    Task task;
} StagingRing;

// After a failure too, call staging_ring_destroy.
bool staging_ring_create(StagingRing *ring, const Gpu *gpu, size_t slots, Error *error);
// Accepts a zeroed struct, and waits for what was left in flight.
void staging_ring_destroy(StagingRing *ring, Error *error);
// Frees it without a call to CUDA.
void staging_ring_abandon(StagingRing *ring);

// The GPU must be current. After a failure, wait for the streams before the next run.
bool staging_ring_run(StagingRing *ring, const Transfer *transfer, Error *error);
// Whether all that earlier runs left in flight has arrived.
bool staging_ring_is_quiet(StagingRing *ring);
// These two tell of the latest run. It was crowded if its threads often lost their cores.
size_t staging_ring_chunks_done(const StagingRing *ring);
bool staging_ring_was_crowded(const StagingRing *ring);
// Whether a long transfer that began now would load the slots into the shared cache.
bool staging_ring_would_demote(const StagingRing *ring, size_t threads);
