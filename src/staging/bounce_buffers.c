#include "staging/bounce_buffers.h"

#include "base/thresholds.h"
#include "platform/copies.h"
#include "platform/shares.h"

#include <stdlib.h>

typedef struct {
    const BounceBuffers *bounce;
    const Copies *copies;
    enum cudaMemcpyKind kind;
    cudaStream_t stream;
    size_t slot_bytes;
    size_t chunk_bytes;
    size_t first_bytes; // Chunks grow from this by a half each, until they are full.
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
    return min_size(MAX_SLOTS, divide_up(bytes, chunk_bytes_for(bytes)));
}

size_t bounce_bytes_for(size_t bytes) {
    return slots_for(bytes) * chunk_bytes_for(bytes);
}

bool bounce_create(BounceBuffers *bounce, const Gpu *gpu, size_t threads, size_t largest_copy,
                   Error *error) {
    bounce->slot_bytes = chunk_bytes_for(largest_copy);
    pool_prepare(threads);
    bool ok = pinned_allocate(&bounce->pinned, bounce_bytes_for(largest_copy), gpu, threads, error);
    pinned_hide_from_children(&bounce->pinned);
    return ok && staging_ring_create(&bounce->ring, gpu, slots_for(largest_copy), error);
}

void bounce_destroy(BounceBuffers *bounce, Error *error) {
    staging_ring_destroy(&bounce->ring, error);
    buffer_free(&bounce->pinned, error);
}

void bounce_abandon(BounceBuffers *bounce) {
    staging_ring_abandon(&bounce->ring);
    pinned_abandon(&bounce->pinned);
}

// Where a chunk begins in one of the copies, if that is long enough to have it.
static size_t start_of(const Staging *staging, size_t chunk) {
    size_t start = 0;
    for (size_t size = staging->first_bytes; chunk > 0 && size < staging->chunk_bytes; chunk--) {
        start += size;
        size = round_up(size * 3 / 2, 4 * KIB);
    }
    return start + chunk * staging->chunk_bytes;
}

static size_t chunks_of(const Staging *staging, size_t bytes) {
    size_t chunks = bytes / staging->chunk_bytes;
    while (start_of(staging, chunks) < bytes) {
        chunks++;
    }
    return chunks;
}

// The chunk's copy, with the slot in place of its source or of its destination.
static Copies by_way_of_slot(const Staging *staging, size_t chunk, size_t slot, bool into_slot) {
    Staging at = *staging;
    const Copies *whole = at.copies;
    size_t i = 0;
    for (; start_of(&at, chunk) >= whole->bytes[i]; i++) {
        chunk -= chunks_of(&at, whole->bytes[i]);
        at.first_bytes = at.chunk_bytes; // The copy before hides the start of this one.
    }
    size_t offset = start_of(&at, chunk);
    char *pinned = at.bounce->pinned.data + slot * at.slot_bytes;
    return (Copies){{into_slot ? pinned : (char *)whole->to[i] + offset},
                    {into_slot ? (char *)whole->from[i] + offset : pinned},
                    {min_size(start_of(&at, chunk + 1), whole->bytes[i]) - offset},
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

static bool stage(BounceBuffers *bounce, const Copies *copies, const Strided *strided,
                  enum cudaMemcpyKind kind, cudaStream_t stream, size_t threads, Error *error) {
    size_t bytes = copies_bytes(copies);
    if (bytes == 0) {
        return true;
    }
    bool up = kind == cudaMemcpyHostToDevice;
    StagingRing *ring = &bounce->ring;
    bool joins = up && ring->slot_count == MAX_SLOTS && !staging_ring_was_crowded(ring);
    bool in_cache = joins && staging_ring_would_demote(ring, threads);
    size_t joined = joins ? COPY_SLOTS_AN_UPLOAD / (in_cache ? 2U : 1U) : 1;
    size_t slot_bytes = joined * bounce->slot_bytes;
    size_t full = chunk_bytes_up_to(bytes, slot_bytes);
    size_t first = up ? max_size(COPY_SMALLEST_CHUNK, full / COPY_FIRST_CHUNK_SHARE) : full;
    Staging staging = {bounce, copies, kind, stream, slot_bytes, full, first};
    Transfer transfer = {
        .loads = up ? loads : NULL,
        .unloads = up ? NULL : unloads,
        .send = send,
        .context = &staging,
        .slots = in_cache ? COPY_SLOTS_IN_CACHE : ring->slot_count / joined,
        .chunks = chunks_of(&staging, copies->bytes[0]),
        .threads = min_size(threads, divide_up(bytes, COPY_BYTES_A_THREAD)),
        .piece_bytes = bytes <= COPY_SHORT ? COPY_SHORT_PIECE : SMALL_PIECE,
        .is_long = bytes > STAGED_SHORT_JOB / 2,
        .cuda_only_on_caller =
            bounce->cuda_only_on_caller || stream == cudaStreamPerThread || bytes <= COPY_SHORT,
        .leaves_in_flight = up,
        .outputs = up || strided ? NULL : copies,
        .strided = strided,
    };
    for (size_t i = 1; i < copies->count; i++) {
        transfer.chunks += divide_up(copies->bytes[i], staging.chunk_bytes);
    }
    if (!staging_ring_run(ring, &transfer, error)) {
        CUDA_OK(error, cudaStreamSynchronize(stream));
        return false;
    }
    return true;
}

bool bounce_copy(BounceBuffers *bounce, const Copies *copies, enum cudaMemcpyKind kind,
                 cudaStream_t stream, size_t threads, Error *error) {
    return stage(bounce, copies, NULL, kind, stream, threads, error);
}

bool bounce_copy_strided(BounceBuffers *bounce, void *device, const Strided *host,
                         enum cudaMemcpyKind kind, cudaStream_t stream, size_t threads,
                         Error *error) {
    bool up = kind == cudaMemcpyHostToDevice;
    Copies copy = {{up ? device : host->data}, {up ? host->data : device}, {host->bytes}, 1};
    return stage(bounce, &copy, host->axes > 0 ? host : NULL, kind, stream, threads, error);
}

bool copy_and_wait(const Gpu *gpu, const Copies *copies, bool partly_pinned,
                   enum cudaMemcpyKind kind, cudaStream_t stream, Error *error) {
    if (!partly_pinned) {
        return copy_each(copies, kind, 0, stream, error) &&
               CUDA_OK(error, cudaStreamSynchronize(stream));
    }
    BounceBuffers *bounce = calloc(1, sizeof *bounce);
    if (!bounce) {
        return FAIL_NO_MEMORY(error);
    }
    size_t threads = pool_threads_allowed();
    (void)(bounce_create(bounce, gpu, threads, max_size(1, copies_bytes(copies)), error) &&
           bounce_copy(bounce, copies, kind, stream, threads, error));
    bounce_destroy(bounce, error);
    free(bounce);
    return error->kind == ERROR_NONE;
}
