// A trace has no order and may be too large to hold, so it is read three times: for what each call
// moved, for the calls, and for the GPU's work.
#include "base/thresholds.h"
#include "profile/contents.h"
#include "profile/steps.h"

#include <string.h>

// What one call moved in one direction, for one kind of memory.
typedef struct {
    uint64_t key; // From key_of.
    uint64_t bytes : EVENT_BYTES_BITS;
    uint64_t use : USE_BITS;
} TracedCopy;

enum { TRANSFERS_OF_A_CALL = 2 * HOST_KIND_COUNT };

typedef struct {
    Digest *digest;
    Process *process;
    uint32_t index; // Of the process.
    HashTable threads;
    HashTable uses;
    HashTable chunks; // From the id of each to that of its staged copy.
    Contents contents;
    LIST_OF(TracedCopy) transfers;
    LIST_OF(Block) buffers; // The host's side of each copy.
} Loader;

static bool is_timed(const Event *event) {
    return event->start != 0 && (event->end >= event->start || event->kind >= FAULTS_ON_GPU);
}

static uint64_t since_start(const Digest *digest, uint64_t time) {
    return min_size(max_size(time, digest->start_ns) - digest->start_ns, digest->wall_ns);
}

static uint64_t key_of(const Event *copy) {
    return (uint64_t)copy->id * TRANSFERS_OF_A_CALL +
           (copy->kind == GPU_DOWNLOAD ? HOST_KIND_COUNT : 0) + copy->memory;
}

// The chunks of a staged copy all have its key.
static uint64_t key_of_whole(const Loader *loader, uint64_t key) {
    uint32_t whole = table_get(&loader->chunks, key / TRANSFERS_OF_A_CALL);
    uint64_t direction = key % TRANSFERS_OF_A_CALL - key % HOST_KIND_COUNT;
    return whole ? (uint64_t)whole * TRANSFERS_OF_A_CALL + direction + HOST_STAGED : key;
}

// The index of the first whose key is not less.
static size_t find_transfer(const Loader *loader, uint64_t key) {
    size_t low = 0;
    for (size_t high = loader->transfers.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (loader->transfers.items[middle].key < key) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static uint32_t use_of(Loader *loader, uint32_t stack, SiteKind kind, HostKind memory) {
    Digest *digest = loader->digest;
    uint32_t place = digest->first_at_place[stack];
    uint64_t key = ((uint64_t)place * SITE_KIND_COUNT + kind) * HOST_KIND_COUNT + memory;
    uint32_t use = table_get(&loader->uses, key);
    if (use) {
        return use;
    }
    uint32_t site = table_get(&digest->site_numbers, key);
    if (!site) {
        site = (uint32_t)digest->sites.count;
        SiteTally tally = {.site = {.place = digest->places[place], .kind = kind, .memory = memory},
                           .place = place};
        // One line may upload through one function and download through another.
        tally.site.place.callee = digest->places[stack].callee;
        if (!APPEND(digest->sites, &digest->failed, tally)) {
            return 0;
        }
        table_set(&digest->site_numbers, key, site, &digest->failed);
    }
    use = (uint32_t)digest->uses.count;
    digest->failed |= use >> USE_BITS != 0;
    if (!APPEND(digest->uses, &digest->failed, (Use){.site = site, .process = loader->index})) {
        return 0;
    }
    table_set(&loader->uses, key, use, &digest->failed);
    return use;
}

static uint32_t count_call(Loader *loader, uint32_t stack, SiteKind kind, HostKind memory,
                           size_t bytes) {
    uint32_t use = use_of(loader, stack, kind, memory);
    Site *site = &tally_of(loader->digest, use)->site;
    site->count++;
    site->bytes += bytes;
    site->largest_bytes = max_size(site->largest_bytes, bytes);
    loader->digest->uses.items[use].has_moved = true;
    return use;
}

static void claim(Loader *loader, TracedCopy *transfer, uint32_t stack, uint64_t address) {
    Digest *digest = loader->digest;
    SiteKind kind =
        transfer->key % TRANSFERS_OF_A_CALL < HOST_KIND_COUNT ? SITE_UPLOAD : SITE_DOWNLOAD;
    HostKind memory = (HostKind)(transfer->key % HOST_KIND_COUNT);
    uint32_t use = count_call(loader, stack, kind, memory, transfer->bytes);
    transfer->use = LOW_BITS(use, USE_BITS);
    if (address) {
        (void)APPEND(loader->buffers, &digest->failed,
                     (Block){address, transfer->bytes, transfer->use});
    } else { // A buffer that is not known is not known to be reused.
        tally_of(digest, transfer->use)->site.distinct_bytes += transfer->bytes;
    }
}

// Returns the transfer that gets the call's time, which is the one with the most bytes, or NULL.
static const TracedCopy *claim_all(Loader *loader, const Event *call, uint32_t stack) {
    const TracedCopy *largest = NULL;
    for (size_t i = find_transfer(loader, (uint64_t)call->id * TRANSFERS_OF_A_CALL);
         i < loader->transfers.count &&
         loader->transfers.items[i].key / TRANSFERS_OF_A_CALL == call->id;
         i++) {
        TracedCopy *transfer = &loader->transfers.items[i];
        if (!transfer->use) {
            claim(loader, transfer, stack, call->kind == CALL_COPY ? call->address : 0);
            largest = largest && largest->bytes >= transfer->bytes ? largest : transfer;
        }
    }
    return largest;
}

static uint32_t add_block(Digest *digest, const Event *event, uint32_t use) {
    uint32_t index = (uint32_t)digest->blocks.count;
    (void)APPEND(
        digest->blocks, &digest->failed,
        (Block){event->address, LOW_BITS(event->bytes, EVENT_BYTES_BITS), LOW_BITS(use, USE_BITS)});
    return index;
}

static void add_step(Digest *digest, const Event *event, uint32_t thread, uint32_t subject,
                     StepRole role) {
    uint64_t start = since_start(digest, event->start);
    uint64_t overhead = event->kind < GPU_UPLOAD ? min_size(event->overhead, UINT32_MAX) : 0;
    uint64_t end = max_size(start, since_start(digest, event->end));
    overhead = min_size(overhead, digest->wall_ns - end);
    digest->failed |= thread >> THREAD_BITS != 0;
    Step step = {.start = start,
                 .end = end,
                 .overhead = (uint32_t)overhead,
                 .subject = subject,
                 .thread = LOW_BITS(thread, THREAD_BITS),
                 .kind = LOW_BITS(event->kind, 5),
                 .role = LOW_BITS(role, 3)};
    (void)APPEND(digest->steps, &digest->failed, step);
}

static void take_transfer(Loader *loader, const Event *event) {
    if (!is_timed(event)) {
        loader->digest->record->profile.dropped++;
    } else if (event->kind == CALL_COPY && event->flags & COPY_CHUNK) {
        table_set(&loader->chunks, event->id, (uint32_t)event->address, &loader->digest->failed);
    } else if (event->kind == GPU_UPLOAD || event->kind == GPU_DOWNLOAD) {
        (void)APPEND(loader->transfers, &loader->digest->failed,
                     (TracedCopy){key_of(event), LOW_BITS(event->bytes, EVENT_BYTES_BITS), 0});
    }
}

static void join_transfers(Loader *loader) {
    TracedCopy *items = loader->transfers.items;
    for (size_t i = 0; i < loader->transfers.count; i++) {
        items[i].key = key_of_whole(loader, items[i].key);
    }
    sort_by_key(items, loader->transfers.count, sizeof *items);
    size_t kept = 0;
    for (size_t i = 0; i < loader->transfers.count; i++) {
        if (kept > 0 && items[kept - 1].key == items[i].key) {
            items[kept - 1].bytes += items[i].bytes;
        } else {
            items[kept++] = items[i];
        }
    }
    loader->transfers.count = kept;
}

// JAX sets its pool aside elsewhere, and fills it on threads that make no other call.
static void note_staging(Loader *loader, const Event *call, uint32_t thread, uint32_t stack,
                         const TracedCopy *upload) {
    Digest *digest = loader->digest;
    const char *library = digest->places[stack].library;
    uint64_t since = digest->threads.items[thread].unseen_since;
    bool is_jax = library && strcmp(library, "jax") == 0;
    if (!is_jax && !contents_are_staged(&loader->contents, digest, call->address, stack)) {
        return;
    }
    tally_of(digest, upload->use)->site.library_staged_bytes += upload->bytes;
    if (!is_jax && since && since_start(digest, since) < since_start(digest, call->start)) {
        add_step(digest, &(Event){CALL_COPY, .start = since}, thread, upload->use, STEP_FILLING);
    }
}

static void take_copy(Loader *loader, const Event *call, uint32_t thread, uint32_t stack) {
    Digest *digest = loader->digest;
    const TracedCopy *copy = claim_all(loader, call, stack);
    if (!copy || call->kind == CALL_GRAPH || copy->bytes < SMALLEST_SAMPLED_COPY) {
        add_step(digest, call, thread, copy ? copy->use : 0, STEP_PLAIN);
        return;
    }
    const Site *site = &tally_of(digest, copy->use)->site;
    contents_note_copy(&loader->contents, digest, call->fingerprint, copy->use, copy->bytes);
    if (site->kind == SITE_UPLOAD && site->memory == HOST_PINNED) {
        note_staging(loader, call, thread, stack, copy);
    }
    if (site->memory != HOST_PAGEABLE || copy->bytes < COPY_BY_DRIVER ||
        call->flags & COPY_BEYOND_BOOST) {
        add_step(digest, call, thread, copy->use, STEP_PLAIN);
        return;
    }
    bool may_return = site->kind == SITE_UPLOAD && call->flags & COPY_ASYNCHRONOUS &&
                      copy->bytes < DRIVER_WOULD_WAIT;
    add_step(digest, call, thread, add_block(digest, &(Event){.bytes = copy->bytes}, copy->use),
             may_return ? STEP_LARGE_IF_IDLE : STEP_LARGE);
}

static void take_arrival(Loader *loader, const Event *arrival) {
    uint64_t key = key_of(&(Event){GPU_DOWNLOAD, HOST_PINNED, .id = arrival->id});
    size_t at = find_transfer(loader, key);
    if (at < loader->transfers.count && loader->transfers.items[at].key == key) {
        const TracedCopy *copy = &loader->transfers.items[at];
        contents_note_copy(&loader->contents, loader->digest, arrival->fingerprint, copy->use,
                           copy->bytes);
    }
}

static uint32_t subject_of_call(Loader *loader, const Event *call, uint32_t stack) {
    Digest *digest = loader->digest;
    switch (call->kind) {
    case CALL_ALLOCATE:
        return add_block(digest, call,
                         call->flags & ALLOCATE_BY_MAPPING
                             ? 0
                             : count_call(loader, stack, SITE_ALLOCATE, HOST_UNKNOWN, call->bytes));
    case CALL_PIN:
        contents_note_pin(&loader->contents, digest, call, stack);
        return add_block(digest, call,
                         count_call(loader, stack, SITE_PIN, HOST_PINNED, call->bytes));
    case CALL_ALLOCATE_MANAGED:
        return add_block(digest, call,
                         count_call(loader, stack, SITE_MANAGED, HOST_MANAGED, call->bytes));
    case CALL_FREE:
    case CALL_UNPIN:
    case CALL_PREFETCH:
        return add_block(digest, call, 0);
    default:
        return digest->first_at_place[stack];
    }
}

static void take_call(Loader *loader, const Event *event) {
    Digest *digest = loader->digest;
    if (event->kind >= GPU_UPLOAD || !is_timed(event) || event->flags & COPY_CHUNK) {
        return;
    }
    if (event->flags & COPY_ARRIVAL) {
        take_arrival(loader, event);
        return;
    }
    uint32_t number = table_get(&loader->threads, event->lane);
    if (!number && APPEND(digest->threads, &digest->failed,
                          (Thread){.process = loader->index, .part = PART_UNSEEN})) {
        number = (uint32_t)digest->threads.count;
        table_set(&loader->threads, event->lane, number, &digest->failed);
    }
    if (!number) {
        return;
    }
    uint32_t stack = table_get(&loader->process->stacks, event->stack);
    if (event->kind == CALL_COPY || event->kind == CALL_GRAPH) {
        take_copy(loader, event, number - 1, stack);
    } else {
        add_step(digest, event, number - 1, subject_of_call(loader, event, stack),
                 event->kind == CALL_ALLOCATE && event->flags & ALLOCATE_BY_MAPPING ? STEP_MAPPING
                                                                                    : STEP_PLAIN);
    }
    if (event->kind !=
        CALL_ALLOCATE) { // PyTorch allocates between filling a buffer and copying it.
        digest->threads.items[number - 1].unseen_since = event->end;
    }
}

static void count_distinct_bytes(Loader *loader) {
    sort_by_key(loader->buffers.items, loader->buffers.count, sizeof(Block));
    for (size_t i = 0; i < loader->buffers.count; i++) {
        Block buffer = loader->buffers.items[i];
        Use *use = &loader->digest->uses.items[buffer.use];
        uint64_t from = max_size(use->counted_to, buffer.address);
        use->counted_to = max_size(from, buffer.address + buffer.bytes);
        tally_of(loader->digest, buffer.use)->site.distinct_bytes += use->counted_to - from;
    }
}

static int compare_spans(const void *left, const void *right) {
    return compare_doubles(((const Span *)left)->start_s, ((const Span *)right)->start_s);
}

static void keep_first_spans(Digest *digest) {
    if (digest->spans.count > 1) {
        qsort(digest->spans.items, digest->spans.count, sizeof(Span), compare_spans);
    }
    digest->record->profile.timeline_is_cut |= digest->spans.count > MAX_PROFILE_SPANS;
    digest->spans.count = min_size(digest->spans.count, MAX_PROFILE_SPANS);
}

static void add_span(Digest *digest, const Event *event, Lane lane) {
    Span span = {.lane = lane,
                 .start_s = seconds_of(since_start(digest, event->start)),
                 .end_s = seconds_of(since_start(digest, event->end)),
                 .bytes = lane == KERNEL ? 0 : event->bytes,
                 .stream = event->lane,
                 .by = event->kind >= MIGRATION_TO_GPU ? MOVED_BY_DRIVER : MOVER_UNSET};
    if (digest->record->profile.timeline_is_cut &&
        span.start_s >= digest->spans.items[MAX_PROFILE_SPANS - 1].start_s) {
        return;
    }
    if (APPEND(digest->spans, &digest->failed, span) &&
        digest->spans.count / 2 == MAX_PROFILE_SPANS) {
        keep_first_spans(digest);
    }
}

static uint32_t use_of_copy(Loader *loader, const Event *copy) {
    size_t at = find_transfer(loader, key_of_whole(loader, key_of(copy)));
    if (at == loader->transfers.count) {
        return 0;
    }
    TracedCopy *transfer = &loader->transfers.items[at];
    if (!transfer->use) {
        claim(loader, transfer, 0, 0);
    }
    return transfer->use;
}

static void take_work(Loader *loader, const Event *event) {
    Digest *digest = loader->digest;
    uint32_t gpu = table_get(&loader->process->gpus, event->device);
    if (event->kind < GPU_UPLOAD || !is_timed(event) || !gpu) {
        return;
    }
    Lane lane = lane_of(event->kind);
    uint32_t subject = 0;
    if (event->kind >= MIGRATION_TO_GPU) { // The use is for pages of no known allocation.
        subject = add_block(digest, event, use_of(loader, 0, SITE_MANAGED, HOST_MANAGED));
    } else if (lane != KERNEL) {
        subject = use_of_copy(loader, event);
    }
    add_step(digest, event, loader->index, subject, STEP_PLAIN);
    if (event->kind < FAULTS_ON_GPU) {
        size_t bytes = lane == KERNEL ? 0 : event->bytes;
        uint32_t whole = table_get(&loader->chunks, event->id);
        digest->record->profile.counts[lane] +=
            event->kind != GPU_OTHER && (!whole || whole == event->id);
        digest->record->profile.bytes[lane] += bytes;
        digest->gpus.items[gpu - 1].bytes += bytes;
        digest->gpus.items[gpu - 1].is_used = true;
        add_span(digest, event, lane);
    }
}

static bool read_with(Loader *loader, void (*take)(Loader *, const Event *), Error *error) {
    TraceReader reader;
    if (!trace_open(&reader, loader->process->path, error)) {
        return false;
    }
    Event event;
    for (size_t left = loader->process->events;
         left > 0 && !loader->digest->failed && trace_read(&reader, &event); left--) {
        if (event.kind >= CALL_COPY) {
            take(loader, &event);
        }
    }
    fclose(reader.file);
    return !loader->digest->failed || FAIL_NO_MEMORY(error);
}

bool load_steps(Digest *digest, Error *error) {
    bool ok = (APPEND(digest->sites, &digest->failed, (SiteTally){0}) &&
               APPEND(digest->uses, &digest->failed, (Use){0})) ||
              FAIL_NO_MEMORY(error);
    for (uint32_t i = 0; ok && i < digest->processes.count; i++) {
        Loader loader = {.digest = digest, .process = &digest->processes.items[i], .index = i};
        ok = read_with(&loader, take_transfer, error);
        join_transfers(&loader);
        ok = ok && read_with(&loader, take_call, error);
        count_distinct_bytes(&loader);
        free(loader.buffers.items);
        loader.buffers.items = NULL;
        ok = ok && read_with(&loader, take_work, error);
        free(loader.transfers.items);
        free(loader.threads.slots);
        free(loader.uses.slots);
        free(loader.chunks.slots);
        contents_free(&loader.contents);
    }
    keep_first_spans(digest);
    return ok;
}
