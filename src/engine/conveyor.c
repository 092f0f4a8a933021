#include "engine/conveyor.h"

#include "gpu/handles.h"
#include "host/copy.h"
#include "host/futex.h"
#include "host/pages.h"
#include "host/shares.h"
#include "model/thresholds.h"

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

bool conveyor_create(Conveyor *conveyor, const Gpu *gpu, size_t slots, Error *error) {
    conveyor->gpu = gpu;
    conveyor->slots = aligned_alloc(CACHE_LINE, slots * sizeof *conveyor->slots);
    if (!conveyor->slots) {
        return FAIL_NO_MEMORY(error);
    }
    memset(conveyor->slots, 0, slots * sizeof *conveyor->slots);
    for (; conveyor->slot_count < slots; conveyor->slot_count++) {
        if (!event_create(&conveyor->slots[conveyor->slot_count].returned, cudaEventDisableTiming,
                          error)) {
            return false;
        }
    }
    return true;
}

static void empty_all(Conveyor *conveyor, Error *error) {
    for (size_t slot = 0; slot < conveyor->slot_count; slot++) {
        if (conveyor->states[slot] == SENT) {
            CUDA_OK(error, cudaEventSynchronize(conveyor->slots[slot].returned));
        }
        conveyor->states[slot] = FREE;
        conveyor->slots[slot].unclaimed = 0;
    }
}

void conveyor_destroy(Conveyor *conveyor, Error *error) {
    empty_all(conveyor, error);
    while (conveyor->slot_count > 0) {
        event_destroy(conveyor->slots[--conveyor->slot_count].returned, error);
    }
    conveyor_abandon(conveyor);
}

void conveyor_abandon(Conveyor *conveyor) {
    free(conveyor->slots);
    conveyor->slots = NULL;
}

// A failure here is met again by the next run, which reports it.
bool conveyor_is_quiet(Conveyor *conveyor) {
    for (size_t slot = 0; slot < conveyor->slot_count; slot++) {
        if (conveyor->states[slot] == SENT &&
            cudaEventQuery(conveyor->slots[slot].returned) != cudaSuccess) {
            return false;
        }
        conveyor->states[slot] = FREE;
    }
    return true;
}

size_t conveyor_chunks_done(const Conveyor *conveyor) {
    return min_size(conveyor->next_chunk, conveyor->haul.chunks);
}

bool conveyor_was_crowded(const Conveyor *conveyor) {
    return conveyor->stalls >= STALLS_OF_A_CROWD;
}

static void tell_caller(Conveyor *conveyor) {
    conveyor->progress++;
    if (conveyor->caller_sleeps) {
        futex_wake(&conveyor->progress, FUTEX_BITSET_MATCH_ANY);
    }
}

static void fail(Conveyor *conveyor, const Error *cause) {
    if (!atomic_exchange(&conveyor->failed, true)) {
        conveyor->error = *cause;
    }
    tell_caller(conveyor);
}

// The slot in that state with the earliest chunk, of those that have a piece left if it has pieces.
static size_t earliest(const Conveyor *conveyor, State state) {
    size_t best = NO_SLOT;
    for (size_t slot = 0; slot < conveyor->haul.slots; slot++) {
        if (conveyor->states[slot] == state &&
            (best == NO_SLOT || conveyor->chunk_in[slot] < conveyor->chunk_in[best]) &&
            (state == LOADED || state == SENT || conveyor->slots[slot].unclaimed > 0)) {
            best = slot;
        }
    }
    return best;
}

// False if there is nothing to copy.
static bool share_out(Conveyor *conveyor, size_t index, State state) {
    const Haul *haul = &conveyor->haul;
    struct Slot *slot = &conveyor->slots[index];
    if (!(state == LOADING ? haul->loads : haul->unloads)) {
        return false;
    }
    slot->copies = (state == LOADING ? haul->loads : haul->unloads)(
        haul->context, conveyor->chunk_in[index], index);
    size_t bytes = copies_bytes(&slot->copies);
    if (bytes == 0) {
        return false;
    }
    size_t pieces = max_size(max_size(1, haul->least_pieces), bytes / haul->piece_bytes);
    slot->unfinished = slot->pieces = pieces;
    conveyor->states[index] = state;
    slot->unclaimed = (long)pieces;
    return true;
}

static bool has_chunks_left(const Conveyor *conveyor) {
    return conveyor->next_chunk < conveyor->haul.chunks &&
           !(conveyor->haul.stops_when_crowded && conveyor_was_crowded(conveyor));
}

// The slot is held, and counted among the busy ones.
static void give_next_chunk(Conveyor *conveyor, size_t slot) {
    size_t chunk = has_chunks_left(conveyor) ? conveyor->next_chunk++ : SIZE_MAX;
    if (chunk >= conveyor->haul.chunks) {
        conveyor->states[slot] = FREE;
        conveyor->busy_slots--;
        return;
    }
    conveyor->chunk_in[slot] = chunk;
    if (share_out(conveyor, slot, LOADING)) {
        task_announce(&conveyor->task);
    } else {
        conveyor->states[slot] = LOADED;
    }
}

// The current device belongs to the thread.
static bool may_use_cuda(Conveyor *conveyor, bool is_caller) {
    if (is_caller || conveyor->haul.cuda_only_on_caller) {
        return is_caller;
    }
    Error error;
    error_clear(&error);
    if (!gpu_adopt(conveyor->gpu, &error)) {
        fail(conveyor, &error);
    }
    return !conveyor->failed;
}

// Whoever finds another thread sending leaves its slot to that one, which looks again afterwards.
static bool send_next(Conveyor *conveyor, bool is_caller) {
    const Haul *haul = &conveyor->haul;
    if (conveyor->sending || earliest(conveyor, LOADED) == NO_SLOT ||
        !may_use_cuda(conveyor, is_caller) || atomic_exchange(&conveyor->sending, true)) {
        return false;
    }
    size_t slot = earliest(conveyor, LOADED);
    if (slot != NO_SLOT) {
        Error error;
        error_clear(&error);
        cudaStream_t stream = NULL;
        if (haul->send(haul->context, conveyor->chunk_in[slot], slot, &stream, &error) &&
            CUDA_OK(&error, cudaEventRecord(conveyor->slots[slot].returned, stream))) {
            conveyor->busy_slots -= haul->leaves_in_flight;
            conveyor->states[slot] = SENT;
        } else {
            conveyor->states[slot] = HELD;
            fail(conveyor, &error);
        }
    }
    conveyor->sending = false;
    tell_caller(conveyor);
    return true;
}

// True if the earliest chunk on the GPU has come back.
static bool receive_next(Conveyor *conveyor, bool is_caller, bool waits) {
    size_t slot = earliest(conveyor, SENT);
    unsigned char sent = SENT;
    if (slot == NO_SLOT || (conveyor->haul.leaves_in_flight && !has_chunks_left(conveyor)) ||
        !may_use_cuda(conveyor, is_caller) ||
        !atomic_compare_exchange_strong(&conveyor->states[slot], &sent, HELD)) {
        return false;
    }
    cudaEvent_t returned = conveyor->slots[slot].returned;
    cudaError_t code = waits ? cudaEventSynchronize(returned) : cudaEventQuery(returned);
    if (code != cudaSuccess) {
        conveyor->states[slot] = SENT;
    } else if (share_out(conveyor, slot, UNLOADING)) {
        task_announce(&conveyor->task);
    } else {
        conveyor->busy_slots += conveyor->haul.leaves_in_flight;
        give_next_chunk(conveyor, slot);
    }
    if (code != cudaSuccess && code != cudaErrorNotReady) {
        Error error = {0};
        cuda_report(&error, code, waits ? "cudaEventSynchronize" : "cudaEventQuery");
        fail(conveyor, &error);
    } else if (!is_caller) {
        tell_caller(conveyor);
    }
    return code == cudaSuccess;
}

// Slots are always loaded past the cache, as the GPU is slow to read what a core still holds.
static void copy_share(const Haul *haul, const Copies *copies, size_t piece, size_t pieces,
                       bool loading) {
    for (size_t i = 0; i < copies->count; i++) {
        Share share = share_of(copies->bytes[i], 256, piece, pieces);
        char *to = (char *)copies->to[i] + share.first;
        const char *from = (const char *)copies->from[i] + share.first;
        if (haul->strided && loading) {
            strided_gather(haul->strided, (size_t)(from - haul->strided->data), to, share.count);
        } else if (haul->strided) {
            strided_scatter(haul->strided, (size_t)(to - haul->strided->data), from, share.count);
        } else if (loading || haul->unloads_past_cache) {
            copy_past_cache(to, from, share.count);
        } else {
            memcpy(to, from, share.count);
        }
    }
}

static bool copy_piece(Conveyor *conveyor, State wanted) {
    const Haul *haul = &conveyor->haul;
    size_t index = earliest(conveyor, wanted);
    if (index == NO_SLOT) {
        return false;
    }
    struct Slot *slot = &conveyor->slots[index];
    long left = slot->unclaimed--;
    if (left <= 0) {
        return true;
    }
    bool loading = conveyor->states[index] == LOADING; // It may have moved on before the claim.
    int64_t start = clock_now();
    copy_share(haul, &slot->copies, slot->pieces - (size_t)left, slot->pieces, loading);
    if (clock_now() - start > STALL_NS) {
        conveyor->stalls++;
        crew_note_crowding();
    }
    if (--slot->unfinished > 0) {
        return true;
    }
    conveyor->states[index] = loading ? LOADED : HELD;
    if (!loading) {
        give_next_chunk(conveyor, index);
    }
    tell_caller(conveyor);
    return true;
}

// Threads that fault on one huge page would each clear a page of their own. So each takes whole
// ones, of the outputs that the slots hold or will hold next.
static bool make_pages(Conveyor *conveyor) {
    const Haul *haul = &conveyor->haul;
    size_t steps = conveyor->page_steps;
    double due = (double)(conveyor->next_chunk + haul->slots) / (double)haul->chunks;
    if (conveyor->next_page_step >= steps ||
        (double)conveyor->next_page_step > due * (double)steps) {
        return false;
    }
    size_t step = conveyor->next_page_step++;
    for (size_t i = 0; step < steps && i < haul->outputs->count; i++) {
        pages_make(haul->outputs->to[i], haul->outputs->bytes[i], step, steps);
    }
    return true;
}

// Loading comes first, as it keeps the link busy. A few threads cannot do that anyway, and do
// better to take results while they are still in the shared cache.
static bool copy_most_urgent(Conveyor *conveyor, bool is_caller) {
    return (conveyor->haul.threads <= FEW_FEEDERS && copy_piece(conveyor, UNLOADING)) ||
           copy_piece(conveyor, LOADING) || (!is_caller && make_pages(conveyor)) ||
           copy_piece(conveyor, UNLOADING);
}

// One worker keeps an eye on the GPU for a while, in case the caller has lost its core.
static bool watch_gpu(Conveyor *conveyor) {
    if (conveyor->haul.cuda_only_on_caller || conveyor->watched ||
        atomic_exchange(&conveyor->watched, true)) {
        return false;
    }
    unsigned bell = task_announcements(&conveyor->task);
    bool news = false;
    for (Spin spin = {0};
         !news && !conveyor->failed && has_chunks_left(conveyor) && spin_on(&spin, POLLING_NS);) {
        news = task_announcements(&conveyor->task) != bell ||
               (spin.turns % TURNS_A_POLL == 0 && receive_next(conveyor, false, false));
    }
    conveyor->watched = false;
    return news;
}

static void help(void *context) {
    Conveyor *conveyor = context;
    while (!conveyor->failed && (send_next(conveyor, false) || copy_most_urgent(conveyor, false) ||
                                 receive_next(conveyor, false, false) || watch_gpu(conveyor))) {
    }
}

static void await_progress(Conveyor *conveyor, unsigned seen, Spin *spin) {
    if (earliest(conveyor, SENT) != NO_SLOT &&
        (!conveyor->haul.leaves_in_flight || has_chunks_left(conveyor))) {
        if (!spin_on(spin, POLLING_NS) && receive_next(conveyor, true, true)) {
            *spin = (Spin){0};
        }
        return;
    }
    while (conveyor->progress == seen && spin_on(spin, CALLER_SPIN_NS)) {
    }
    if (conveyor->progress == seen) {
        conveyor->caller_sleeps = true;
        futex_wait(&conveyor->progress, seen, FUTEX_BITSET_MATCH_ANY);
        conveyor->caller_sleeps = false;
    }
    *spin = (Spin){0};
}

// The caller looks at the GPU between any two pieces, so that no worker waits for that.
static void lead(Conveyor *conveyor) {
    for (Spin spin = {0};;) {
        unsigned seen = conveyor->progress;
        // In this order, as a slot is counted before it takes its chunk.
        if (conveyor->failed || (!has_chunks_left(conveyor) && conveyor->busy_slots == 0)) {
            return;
        }
        if (send_next(conveyor, true) || receive_next(conveyor, true, false) ||
            copy_most_urgent(conveyor, true)) {
            spin = (Spin){0};
        } else {
            await_progress(conveyor, seen, &spin);
        }
    }
}

static size_t count_page_steps(const Haul *haul) {
    size_t steps = 0;
    for (size_t i = 0; haul->outputs && haul->threads > 1 && i < haul->outputs->count; i++) {
        steps = max_size(steps, pages_to_make(haul->outputs->to[i], haul->outputs->bytes[i]));
    }
    return steps;
}

bool conveyor_run(Conveyor *conveyor, const Haul *haul, Error *error) {
    if (conveyor->haul.leaves_in_flight &&
        (!haul->leaves_in_flight || haul->slots != conveyor->haul.slots)) {
        empty_all(conveyor, error);
    }
    if (error->kind != ERROR_NONE) {
        return false;
    }
    conveyor->haul = *haul;
    conveyor->next_chunk = conveyor->busy_slots = conveyor->stalls = conveyor->next_page_step = 0;
    conveyor->failed = false;
    for (size_t slot = 0; slot < haul->slots; slot++) {
        conveyor->chunk_in[slot] = 0; // What was left in flight comes before all the new chunks.
    }
    conveyor->page_steps = count_page_steps(haul);
    task_ask_for_help(&conveyor->task, haul->threads - 1, help, conveyor);
    for (size_t slot = 0; slot < haul->slots && has_chunks_left(conveyor); slot++) {
        unsigned char vacant = FREE;
        if (atomic_compare_exchange_strong(&conveyor->states[slot], &vacant, HELD)) {
            conveyor->busy_slots++;
            give_next_chunk(conveyor, slot);
        }
    }
    lead(conveyor);
    task_finish(&conveyor->task);
    if (conveyor->failed) {
        error_pass_on(error, &conveyor->error);
        empty_all(conveyor, error);
    }
    return !conveyor->failed;
}
