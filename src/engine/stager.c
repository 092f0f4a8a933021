#include "engine/stager.h"

#include "host/shares.h"
#include "model/thresholds.h"

#include <stdlib.h>

typedef struct {
    const Stager *stager;
    const Copies *copies;
    enum cudaMemcpyKind kind;
    cudaStream_t stream;
    size_t slot_bytes;
    size_t chunk_bytes;
} Staging;

static size_t chunk_bytes_up_to(size_t bytes, size_t most) {
    size_t even =
        max_size(COPY_SMALLEST_CHUNK, round_up(bytes / COPY_CHUNKS_TO_OVERLAP, SMALL_PIECE));
    return min_size(min_size(most, even), round_up(bytes, 4 * KIB));
}

static size_t chunk_bytes_for(size_t bytes) {
    return chunk_bytes_up_to(bytes, COPY_LARGEST_CHUNK);
}

static size_t slots_for(size_t bytes) {
    return min_size(MOST_SLOTS, divide_up(bytes, chunk_bytes_for(bytes)));
}

size_t stager_bytes_for(size_t bytes) {
    return slots_for(bytes) * chunk_bytes_for(bytes);
}

bool stager_create(Stager *stager, const Gpu *gpu, size_t threads, size_t largest_copy,
                   Error *error) {
    stager->slot_bytes = chunk_bytes_for(largest_copy);
    workers_prepare(threads);
    return pinned_allocate(&stager->pinned, stager_bytes_for(largest_copy), gpu, threads, error) &&
           conveyor_create(&stager->conveyor, gpu, slots_for(largest_copy), error);
}

void stager_destroy(Stager *stager, Error *error) {
    conveyor_destroy(&stager->conveyor, error);
    buffer_free(&stager->pinned, error);
}

void stager_abandon(Stager *stager) {
    conveyor_abandon(&stager->conveyor);
    pinned_abandon(&stager->pinned);
}

// The chunk's copy, with the slot in place of its source or of its destination.
static Copies by_way_of_slot(const Staging *staging, size_t chunk, size_t slot, bool into_slot) {
    const Copies *whole = staging->copies;
    size_t i = 0;
    for (; chunk >= divide_up(whole->bytes[i], staging->chunk_bytes); i++) {
        chunk -= divide_up(whole->bytes[i], staging->chunk_bytes);
    }
    size_t offset = chunk * staging->chunk_bytes;
    char *pinned = staging->stager->pinned.data + slot * staging->slot_bytes;
    return (Copies){{into_slot ? pinned : (char *)whole->to[i] + offset},
                    {into_slot ? (char *)whole->from[i] + offset : pinned},
                    {min_size(staging->chunk_bytes, whole->bytes[i] - offset)},
                    1};
}

static Copies loads(void *context, size_t chunk, size_t slot) {
    return by_way_of_slot(context, chunk, slot, true);
}

static Copies unloads(void *context, size_t chunk, size_t slot) {
    return by_way_of_slot(context, chunk, slot, false);
}

static bool send(void *context, size_t chunk, size_t slot, cudaStream_t *stream, Error *error) {
    const Staging *staging = context;
    Copies copy = by_way_of_slot(staging, chunk, slot, staging->kind == cudaMemcpyDeviceToHost);
    *stream = staging->stream;
    return CUDA_OK(
        error, cudaMemcpyAsync(copy.to[0], copy.from[0], copy.bytes[0], staging->kind, *stream));
}

static bool stage(Stager *stager, const Copies *copies, const Strided *strided,
                  enum cudaMemcpyKind kind, cudaStream_t stream, size_t threads, Error *error) {
    size_t bytes = copies_bytes(copies);
    if (bytes == 0) {
        return true;
    }
    bool up = kind == cudaMemcpyHostToDevice;
    Conveyor *conveyor = &stager->conveyor;
    bool joins = up && conveyor->slot_count == MOST_SLOTS && !conveyor_was_crowded(conveyor);
    size_t joined = joins ? COPY_SLOTS_AN_UPLOAD : 1;
    size_t slot_bytes = joined * stager->slot_bytes;
    Staging staging = {stager, copies,     kind,
                       stream, slot_bytes, chunk_bytes_up_to(bytes, slot_bytes)};
    Haul haul = {
        .loads = up ? loads : NULL,
        .unloads = up ? NULL : unloads,
        .send = send,
        .context = &staging,
        .slots = conveyor->slot_count / joined,
        .threads = threads_for_bytes(threads, bytes),
        .piece_bytes = SMALL_PIECE,
        .unloads_past_cache = bytes > STAGED_SHORT_JOB / 2,
        .cuda_only_on_caller = stream == cudaStreamPerThread,
        .leaves_in_flight = up,
        .outputs = up || strided ? NULL : copies,
        .strided = strided,
    };
    for (size_t i = 0; i < copies->count; i++) {
        haul.chunks += divide_up(copies->bytes[i], staging.chunk_bytes);
    }
    if (!conveyor_run(conveyor, &haul, error)) {
        CUDA_OK(error, cudaStreamSynchronize(stream));
        return false;
    }
    return true;
}

bool stager_copy(Stager *stager, const Copies *copies, enum cudaMemcpyKind kind,
                 cudaStream_t stream, size_t threads, Error *error) {
    return stage(stager, copies, NULL, kind, stream, threads, error);
}

bool stager_copy_strided(Stager *stager, void *device, const Strided *host,
                         enum cudaMemcpyKind kind, cudaStream_t stream, size_t threads,
                         Error *error) {
    bool up = kind == cudaMemcpyHostToDevice;
    Copies copy = {{up ? device : host->data}, {up ? host->data : device}, {host->bytes}, 1};
    return stage(stager, &copy, host->axes > 0 ? host : NULL, kind, stream, threads, error);
}

bool stage_once(const Gpu *gpu, const Copies *copies, enum cudaMemcpyKind kind, cudaStream_t stream,
                Error *error) {
    Stager *stager = calloc(1, sizeof *stager);
    if (!stager) {
        return FAIL_NO_MEMORY(error);
    }
    size_t threads = crew_threads_allowed();
    (void)(stager_create(stager, gpu, threads, max_size(1, copies_bytes(copies)), error) &&
           stager_copy(stager, copies, kind, stream, threads, error));
    stager_destroy(stager, error);
    free(stager);
    return error->kind == ERROR_NONE;
}
