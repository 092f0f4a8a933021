#include "staging/ring.h"

#include "base/thresholds.h"
#include "platform/futex.h"
#include "platform/handles.h"
#include "platform/shares.h"
#include "staging/host_copy.h"

#include <stdlib.h>
#include <string.h>

// A piece takes tens of microseconds. One stall may be an accident, or a hypervisor's doing.
enum { STALLS_OF_A_CROWD = 3 };
// The caller polls the GPU for this long, and then leaves the waiting to CUDA.
enum { POLLING_NS = 1000000 };
// A worker polls only every few microseconds, as each poll takes a lock that sending needs.
enum { TURNS_A_POLL = 128 };
enum { CALLER_SPIN_NS = 200000 };

// A slot is HELD by the one thread that is moving it to its next state.
typedef enum { FREE, HELD, LOADING, LOADED, SENT, UNLOADING } State;

#define NO_SLOT SIZE_MAX

bool staging_ring_create(StagingRing *ring, const Gpu *gpu, size_t slots, Error *error) {
    ring->gpu = gpu;
    ring->slots = aligned_alloc(CACHE_LINE, slots * sizeof *ring->slots);
    if (!ring->slots) {
        return FAIL_NO_MEMORY(error);
    }
    memset(ring->slots, 0, slots * sizeof *ring->slots);
    for (; ring->slot_count < slots; ring->slot_count++) {
        if (!event_create(&ring->slots[ring->slot_count].returned, cudaEventDisableTiming, error)) {
            return false;
        }
    }
    return true;
}

static void empty_all(StagingRing *ring, Error *error) {
    for (size_t slot = 0; slot < ring->slot_count; slot++) {
        if (ring->states[slot] == SENT) {
            CUDA_OK(error, cudaEventSynchronize(ring->slots[slot].returned));
        }
        ring->states[slot] = FREE;
        ring->slots[slot].unclaimed = 0;
    }
}

void staging_ring_destroy(StagingRing *ring, Error *error) {
    empty_all(ring, error);
    while (ring->slot_count > 0) {
        event_destroy(ring->slots[--ring->slot_count].returned, error);
    }
    staging_ring_abandon(ring);
}

void staging_ring_abandon(StagingRing *ring) {
    free(ring->slots);
    ring->slots = NULL;
}

// A failure here is met again by the next run, which reports it.
bool staging_ring_is_quiet(StagingRing *ring) {
    for (size_t slot = 0; slot < ring->slot_count; slot++) {
        if (ring->states[slot] == SENT &&
            cudaEventQuery(ring->slots[slot].returned) != cudaSuccess) {
            return false;
        }
        ring->states[slot] = FREE;
    }
    return true;
}

size_t staging_ring_chunks_done(const StagingRing *ring) {
    return min_size(ring->next_chunk, ring->transfer.chunks);
}

bool staging_ring_was_crowded(const StagingRing *ring) {
    return ring->stalls >= STALLS_OF_A_CROWD;
}

bool staging_ring_would_demote(const StagingRing *ring, size_t threads) {
    return threads >= CORES_TO_DEMOTE && can_demote() && pool_cores_allowed() >= CORES_TO_DEMOTE &&
           !staging_ring_was_crowded(ring);
}

static void tell_caller(StagingRing *ring) {
    ring->progress++;
    if (ring->caller_sleeps) {
        futex_wake(&ring->progress, FUTEX_BITSET_MATCH_ANY);
    }
}

static void fail(StagingRing *ring, const Error *cause) {
    if (!atomic_exchange(&ring->failed, true)) {
        ring->error = *cause;
    }
    tell_caller(ring);
}

// The slot in that state with the earliest chunk, of those that have a piece left if it has pieces.
static size_t earliest(const StagingRing *ring, State state) {
    size_t best = NO_SLOT;
    for (size_t slot = 0; slot < ring->transfer.slots; slot++) {
        if (ring->states[slot] == state &&
            (best == NO_SLOT || ring->chunk_in[slot] < ring->chunk_in[best]) &&
            (state == LOADED || state == SENT || ring->slots[slot].unclaimed > 0)) {
            best = slot;
        }
    }
    return best;
}

// False if there is nothing to copy.
static bool share_out(StagingRing *ring, size_t index, State state) {
    const Transfer *transfer = &ring->transfer;
    struct Slot *slot = &ring->slots[index];
    if (!(state == LOADING ? transfer->loads : transfer->unloads)) {
        return false;
    }
    slot->copies = (state == LOADING ? transfer->loads : transfer->unloads)(
        transfer->context, ring->chunk_in[index], index);
    size_t bytes = copies_bytes(&slot->copies);
    if (bytes == 0) {
        return false;
    }
    size_t pieces = max_size(max_size(1, transfer->least_pieces), bytes / transfer->piece_bytes);
    slot->unfinished = slot->pieces = pieces;
    ring->states[index] = state;
    slot->unclaimed = (long)pieces;
    return true;
}

static bool has_chunks_left(const StagingRing *ring) {
    return ring->next_chunk < ring->transfer.chunks &&
           !(ring->transfer.stops_when_crowded && staging_ring_was_crowded(ring));
}

// The slot is held, and counted among the busy ones.
static void give_next_chunk(StagingRing *ring, size_t slot) {
    size_t chunk = has_chunks_left(ring) ? ring->next_chunk++ : SIZE_MAX;
    if (chunk >= ring->transfer.chunks) {
        ring->states[slot] = FREE;
        ring->busy_slots--;
        return;
    }
    ring->chunk_in[slot] = chunk;
    if (share_out(ring, slot, LOADING)) {
        task_announce(&ring->task);
    } else {
        ring->states[slot] = LOADED;
    }
}

// The current device belongs to the thread.
static bool may_use_cuda(StagingRing *ring, bool is_caller) {
    if (is_caller || ring->transfer.cuda_only_on_caller) {
        return is_caller;
    }
    Error error;
    error_clear(&error);
    if (!gpu_adopt(ring->gpu, &error)) {
        fail(ring, &error);
    }
    return !ring->failed;
}

// Whoever finds another thread sending leaves its slot to that one, which looks again afterwards.
static bool send_next(StagingRing *ring, bool is_caller) {
    const Transfer *transfer = &ring->transfer;
    if (ring->sending || earliest(ring, LOADED) == NO_SLOT || !may_use_cuda(ring, is_caller) ||
        atomic_exchange(&ring->sending, true)) {
        return false;
    }
    size_t slot = earliest(ring, LOADED);
    if (slot != NO_SLOT) {
        Error error;
        error_clear(&error);
        cudaStream_t stream = NULL;
        if (transfer->send(transfer->context, ring->chunk_in[slot], slot, &stream, &error) &&
            CUDA_OK(&error, cudaEventRecord(ring->slots[slot].returned, stream))) {
            ring->busy_slots -= transfer->leaves_in_flight;
            ring->states[slot] = SENT;
        } else {
            ring->states[slot] = HELD;
            fail(ring, &error);
        }
    }
    ring->sending = false;
    tell_caller(ring);
    return true;
}

// True if the earliest chunk on the GPU has come back.
static bool receive_next(StagingRing *ring, bool is_caller, bool waits) {
    size_t slot = earliest(ring, SENT);
    unsigned char sent = SENT;
    if (slot == NO_SLOT || (ring->transfer.leaves_in_flight && !has_chunks_left(ring)) ||
        !may_use_cuda(ring, is_caller) ||
        !atomic_compare_exchange_strong(&ring->states[slot], &sent, HELD)) {
        return false;
    }
    cudaEvent_t returned = ring->slots[slot].returned;
    cudaError_t code = waits ? cudaEventSynchronize(returned) : cudaEventQuery(returned);
    if (code != cudaSuccess) {
        ring->states[slot] = SENT;
    } else if (share_out(ring, slot, UNLOADING)) {
        task_announce(&ring->task);
    } else {
        ring->busy_slots += ring->transfer.leaves_in_flight;
        give_next_chunk(ring, slot);
    }
    if (code != cudaSuccess && code != cudaErrorNotReady) {
        Error error = {0};
        CUDA_OK_AS(&error, code, waits ? "cudaEventSynchronize" : "cudaEventQuery");
        fail(ring, &error);
    } else if (!is_caller) {
        tell_caller(ring);
    }
    return code == cudaSuccess;
}

// The GPU is slow to read what a core still holds, so slots are never loaded by plain stores.
static void copy_share(const StagingRing *ring, const Copies *copies, size_t piece, size_t pieces,
                       bool loading) {
    const Transfer *transfer = &ring->transfer;
    bool demotes = loading && ring->demotes && !staging_ring_was_crowded(ring);
    for (size_t i = 0; i < copies->count; i++) {
        Share share = share_of(copies->bytes[i], 256, piece, pieces);
        char *to = (char *)copies->to[i] + share.first;
        const char *from = (const char *)copies->from[i] + share.first;
        if (transfer->strided && loading) {
            strided_gather(transfer->strided, (size_t)(from - transfer->strided->data), to,
                           share.count);
        } else if (transfer->strided) {
            strided_scatter(transfer->strided, (size_t)(to - transfer->strided->data), from,
                            share.count);
        } else if (demotes) {
            copy_and_demote(to, from, share.count);
        } else if (loading || transfer->is_long) {
            copy_non_temporal(to, from, share.count);
        } else {
            memcpy(to, from, share.count);
        }
    }
}

static bool copy_piece(StagingRing *ring, State wanted) {
    size_t index = earliest(ring, wanted);
    if (index == NO_SLOT) {
        return false;
    }
    struct Slot *slot = &ring->slots[index];
    long left = slot->unclaimed--;
    if (left <= 0) {
        return true;
    }
    bool loading = ring->states[index] == LOADING; // It may have moved on before the claim.
    int64_t start = clock_now();
    copy_share(ring, &slot->copies, slot->pieces - (size_t)left, slot->pieces, loading);
    if (clock_now() - start > STALL_NS) {
        ring->stalls++;
        pool_note_crowding();
    }
    if (--slot->unfinished > 0) {
        return true;
    }
    ring->states[index] = loading ? LOADED : HELD;
    if (!loading) {
        give_next_chunk(ring, index);
    }
    tell_caller(ring);
    return true;
}

// Threads that fault on one huge page would each clear a page of their own. So each takes whole
// ones, of the outputs that the slots hold or will hold next.
static bool make_pages(StagingRing *ring) {
    const Transfer *transfer = &ring->transfer;
    size_t steps = ring->page_steps;
    double due = (double)(ring->next_chunk + transfer->slots) / (double)transfer->chunks;
    if (ring->next_page_step >= steps || (double)ring->next_page_step > due * (double)steps) {
        return false;
    }
    size_t step = ring->next_page_step++;
    for (size_t i = 0; step < steps && i < transfer->outputs->count; i++) {
        pages_make(transfer->outputs->to[i], transfer->outputs->bytes[i], step, steps);
    }
    return true;
}

// Loading comes first, as it keeps the link busy. A few threads cannot do that anyway, and do
// better to take results while they are still in the shared cache.
static bool copy_most_urgent(StagingRing *ring, bool is_caller) {
    return (ring->transfer.threads <= FEW_FEEDERS && copy_piece(ring, UNLOADING)) ||
           copy_piece(ring, LOADING) || (!is_caller && make_pages(ring)) ||
           copy_piece(ring, UNLOADING);
}

// One worker keeps an eye on the GPU for a while, in case the caller has lost its core.
static bool watch_gpu(StagingRing *ring) {
    if (ring->transfer.cuda_only_on_caller || ring->watched ||
        atomic_exchange(&ring->watched, true)) {
        return false;
    }
    unsigned bell = task_announcements(&ring->task);
    bool news = false;
    for (Spin spin = {0};
         !news && !ring->failed && has_chunks_left(ring) && spin_on(&spin, POLLING_NS);) {
        news = task_announcements(&ring->task) != bell ||
               (spin.turns % TURNS_A_POLL == 0 && receive_next(ring, false, false));
    }
    ring->watched = false;
    return news;
}

static void help(void *context) {
    StagingRing *ring = context;
    while (!ring->failed && (send_next(ring, false) || copy_most_urgent(ring, false) ||
                             receive_next(ring, false, false) || watch_gpu(ring))) {
    }
}

static void await_progress(StagingRing *ring, unsigned seen, Spin *spin) {
    if (earliest(ring, SENT) != NO_SLOT &&
        (!ring->transfer.leaves_in_flight || has_chunks_left(ring))) {
        if (!spin_on(spin, POLLING_NS) && receive_next(ring, true, true)) {
            *spin = (Spin){0};
        }
        return;
    }
    while (ring->progress == seen && spin_on(spin, CALLER_SPIN_NS)) {
    }
    if (ring->progress == seen) {
        ring->caller_sleeps = true;
        futex_wait(&ring->progress, seen, FUTEX_BITSET_MATCH_ANY);
        ring->caller_sleeps = false;
    }
    *spin = (Spin){0};
}

// The caller looks at the GPU between any two pieces, so that no worker waits for that.
static void lead(StagingRing *ring) {
    for (Spin spin = {0};;) {
        unsigned seen = ring->progress;
        // In this order, as a slot is counted before it takes its chunk.
        if (ring->failed || (!has_chunks_left(ring) && ring->busy_slots == 0)) {
            return;
        }
        if (send_next(ring, true) || receive_next(ring, true, false) ||
            copy_most_urgent(ring, true)) {
            spin = (Spin){0};
        } else {
            await_progress(ring, seen, &spin);
        }
    }
}

static size_t count_page_steps(const Transfer *transfer) {
    size_t steps = 0;
    for (size_t i = 0; transfer->outputs && transfer->threads > 1 && i < transfer->outputs->count;
         i++) {
        steps =
            max_size(steps, pages_to_make(transfer->outputs->to[i], transfer->outputs->bytes[i]));
    }
    return steps;
}

bool staging_ring_run(StagingRing *ring, const Transfer *transfer, Error *error) {
    if (ring->transfer.leaves_in_flight &&
        (!transfer->leaves_in_flight || transfer->slots != ring->transfer.slots)) {
        empty_all(ring, error);
    }
    if (error->kind != ERROR_NONE) {
        return false;
    }
    ring->transfer = *transfer;
    ring->demotes = transfer->is_long && staging_ring_would_demote(ring, transfer->threads);
    ring->next_chunk = ring->busy_slots = ring->stalls = ring->next_page_step = 0;
    ring->failed = false;
    for (size_t slot = 0; slot < transfer->slots; slot++) {
        ring->chunk_in[slot] = 0; // What was left in flight comes before all the new chunks.
    }
    ring->page_steps = count_page_steps(transfer);
    task_ask_for_help(&ring->task, transfer->threads - 1, help, ring);
    for (size_t slot = 0; slot < transfer->slots && has_chunks_left(ring); slot++) {
        unsigned char vacant = FREE;
        if (atomic_compare_exchange_strong(&ring->states[slot], &vacant, HELD)) {
            ring->busy_slots++;
            give_next_chunk(ring, slot);
        }
    }
    lead(ring);
    task_finish(&ring->task);
    if (ring->failed) {
        error_pass_on(error, &ring->error);
        empty_all(ring, error);
    }
    return !ring->failed;
}
