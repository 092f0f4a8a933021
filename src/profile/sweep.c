// A site waits only for the work of its own process: another rank's kernels do not hold it up.
#include "profile/ranges.h"
#include "profile/steps.h"

// The end of a step, or of the overhead that follows it.
typedef struct {
    uint64_t time;
    Step *step;
    bool is_overhead;
} Due;

typedef struct {
    Digest *digest;
    uint64_t now;
    LIST_OF(Due) due; // A heap.
    uint32_t running[LANE_COUNT];
    uint32_t threads_in[TIME_PART_COUNT];
    uint64_t part_ns[TIME_PART_COUNT];
    uint64_t busy_ns[LANE_COUNT];
} TimeSweep;

static bool is_sooner(Due a, Due b) {
    return a.time < b.time;
}

static void schedule(TimeSweep *sweep, Due due) {
    if (APPEND(sweep->due, &sweep->digest->failed, due)) {
        Due *heap = sweep->due.items;
        size_t at = sweep->due.count - 1;
        for (; at > 0 && is_sooner(due, heap[(at - 1) / 2]); at = (at - 1) / 2) {
            heap[at] = heap[(at - 1) / 2];
        }
        heap[at] = due;
    }
}

static Due take_soonest(TimeSweep *sweep) {
    Due *heap = sweep->due.items;
    Due soonest = heap[0];
    Due last = heap[--sweep->due.count];
    size_t at = 0;
    for (size_t child = 1; child < sweep->due.count; at = child, child = 2 * at + 1) {
        child += child + 1 < sweep->due.count && is_sooner(heap[child + 1], heap[child]);
        if (!is_sooner(heap[child], last)) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = last;
    return soonest;
}

static Part part_now(const TimeSweep *sweep) {
    if (sweep->running[KERNEL]) {
        return sweep->running[UPLOAD] || sweep->running[DOWNLOAD] ? PART_OVERLAP : PART_KERNEL;
    }
    if (sweep->running[UPLOAD] || sweep->threads_in[PART_UPLOAD]) {
        return PART_UPLOAD;
    }
    Part part = PART_DOWNLOAD;
    while (!sweep->running[DOWNLOAD] && part < PART_UNSEEN && !sweep->threads_in[part]) {
        part++;
    }
    return part;
}

static void advance(TimeSweep *sweep, uint64_t time) {
    sweep->part_ns[part_now(sweep)] += time - sweep->now;
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        sweep->busy_ns[lane] += sweep->running[lane] ? time - sweep->now : 0;
    }
    sweep->now = time;
}

// Books the use's time so far, and notes what the time from now on counts as.
static void settle(TimeSweep *sweep, Use *use, int more_calls, int more_copies) {
    Process *process = &sweep->digest->processes.items[use->process];
    SiteTally *tally = &sweep->digest->sites.items[use->site];
    uint64_t passed = sweep->now - use->since;
    tally->host_ns += passed * use->calls;
    tally->waiting_ns += use->is_waiting ? passed * use->calls : 0;
    tally->exposed_ns += use->is_exposed ? passed : 0;
    tally->gpu_ns += passed * use->copies;
    uint64_t shared = sweep->now - tally->alone_since;
    tally->alone_ns += tally->alone_uses ? shared : 0;
    tally->large_ns += tally->large_uses ? shared : 0;
    tally->filling_ns += tally->filling_uses && !tally->alone_uses ? shared : 0;
    use->since = tally->alone_since = sweep->now;

    tally->alone_uses -= use->is_alone;
    tally->large_uses -= use->is_large;
    tally->filling_uses -= use->is_filling;
    process->copying_uses -= use->copies > 0;
    use->calls += (uint32_t)more_calls;
    use->copies += (uint32_t)more_copies;
    use->is_waiting = process->kernels > 0 || process->copying_uses > 0;
    use->is_exposed = use->copies > 0 && use->calls == 0 && process->kernels == 0;
    use->is_alone = use->is_exposed || (use->calls > 0 && !use->is_waiting);
    use->is_large = use->is_alone && (use->large_calls > 0 || use->last_was_large);
    use->is_filling = use->fillers > 0 && process->kernels == 0;
    process->copying_uses += use->copies > 0;
    tally->alone_uses += use->is_alone;
    tally->large_uses += use->is_large;
    tally->filling_uses += use->is_filling;
}

// Also takes the uses that have fallen idle off the list.
static void settle_all(TimeSweep *sweep, Process *process) {
    for (uint32_t *link = &process->first_active; *link;) {
        Use *use = &sweep->digest->uses.items[*link];
        settle(sweep, use, 0, 0);
        use->is_listed = use->calls > 0 || use->copies > 0 || use->fillers > 0;
        if (use->is_listed) {
            link = &use->next_active;
        } else {
            *link = use->next_active;
        }
    }
}

static void change_use(TimeSweep *sweep, uint32_t index, int more_calls, int more_copies) {
    if (index == 0) {
        return;
    }
    Use *use = &sweep->digest->uses.items[index];
    Process *process = &sweep->digest->processes.items[use->process];
    if (!use->is_listed) {
        use->is_listed = true;
        use->next_active = process->first_active;
        process->first_active = index;
    }
    uint32_t before = process->copying_uses;
    settle(sweep, use, more_calls, more_copies);
    if (before != process->copying_uses && min_size(before, process->copying_uses) < 2) {
        settle_all(sweep, process);
    }
}

static void change_fillers(TimeSweep *sweep, uint32_t index, int more) {
    sweep->digest->uses.items[index].fillers += (uint32_t)more;
    change_use(sweep, index, 0, 0);
}

static Part part_of_call(const Digest *digest, const Step *call) {
    if (call->kind == CALL_SET_UP) {
        return PART_START_UP;
    }
    if (call->kind >= CALL_ALLOCATE && call->kind <= CALL_ALLOCATE_MANAGED) {
        return PART_ALLOCATE;
    }
    if (call->subject == 0) {
        return PART_UNSEEN;
    }
    return tally_of(digest, call->subject)->site.kind == SITE_UPLOAD ? PART_UPLOAD : PART_DOWNLOAD;
}

// A thread's time goes to one thing: set-up, or else our overhead, or else its innermost call.
static void review_thread(TimeSweep *sweep, Thread *thread) {
    const Step *chosen = NULL;
    for (size_t i = 0; i < thread->depth && !(chosen && chosen->kind == CALL_SET_UP); i++) {
        const Step *call = thread->open[i];
        if (call->kind == CALL_SET_UP ||
            (!thread->watching && (!chosen || call->end < chosen->end))) {
            chosen = call;
        }
    }
    change_use(sweep, thread->use, -1, 0);
    sweep->threads_in[thread->part]--;
    thread->use = chosen ? chosen->subject : 0;
    thread->part = thread->watching ? PART_WATCHING : PART_UNSEEN;
    if (chosen) {
        thread->part = part_of_call(sweep->digest, chosen);
    }
    sweep->threads_in[thread->part]++;
    change_use(sweep, thread->use, 1, 0);
    change_fillers(sweep, thread->fills, -1);
    thread->fills = chosen || thread->watching ? 0 : thread->next_fill;
    change_fillers(sweep, thread->fills, 1);
}

// Returns the use that allocated the address.
static uint32_t release(Digest *digest, Process *process, uint64_t address) {
    uint32_t number = table_get(&process->alive, address);
    if (!number) {
        return 0;
    }
    Block block = digest->blocks.items[number - 1];
    tally_of(digest, block.use)->alive_bytes -= block.bytes;
    table_set(&process->alive, address, 0, &digest->failed);
    return block.use;
}

static uint32_t allocate(Digest *digest, Process *process, const Step *call) {
    Block block = digest->blocks.items[call->subject];
    release(digest, process, block.address); // A reset frees memory with no call for each block.
    table_set(&process->alive, block.address, call->subject + 1, &digest->failed);
    SiteTally *tally = tally_of(digest, block.use);
    tally->alive_bytes += block.bytes;
    tally->site.distinct_bytes = max_size(tally->site.distinct_bytes, tally->alive_bytes);
    if (call->kind == CALL_ALLOCATE_MANAGED) {
        ranges_add(&process->managed, block.address, block.bytes, block.use, &digest->failed);
    }
    return block.use;
}

// One cuMemUnmap may end several mappings.
static uint32_t release_range(Digest *digest, Process *process, Block range) {
    uint32_t use = 0;
    uint64_t at = range.address;
    for (uint32_t number; at <= range.address + range.bytes - (range.bytes > 0) &&
                          (number = table_get(&process->alive, at));) {
        use = release(digest, process, at);
        at += max_size(1, digest->blocks.items[number - 1].bytes);
    }
    return use;
}

// Memory may outlive its handle, so its bytes pass to the mapping.
static uint32_t map(Digest *digest, Process *process, const Step *call) {
    Block *mapping = &digest->blocks.items[call->subject];
    uint32_t number =
        table_get(&process->alive, mapping->bytes ? mapping->bytes : mapping->address);
    if (!number) {
        return 0;
    }
    Block *made = &digest->blocks.items[number - 1];
    if (mapping->bytes) {
        release(digest, process, mapping->address);
        *mapping = (Block){mapping->address, made->bytes, made->use};
        made->bytes = 0;
        table_set(&process->alive, mapping->address, call->subject + 1, &digest->failed);
    }
    return made->use;
}

static uint32_t begin_copy(Digest *digest, const Process *process, Step *call) {
    if (call->role == STEP_PLAIN) {
        digest->uses.items[call->subject].last_was_large = false;
        return call->subject;
    }
    Block copy = digest->blocks.items[call->subject];
    Use *use = &digest->uses.items[copy.use];
    use->last_was_large = call->role == STEP_LARGE || process->kernels == 0;
    call->role = use->last_was_large ? STEP_LARGE : STEP_PLAIN;
    if (use->last_was_large) {
        use->large_calls++;
        tally_of(digest, copy.use)->site.large_count++;
        tally_of(digest, copy.use)->site.large_bytes += copy.bytes;
    }
    return copy.use;
}

static uint32_t use_of_call(Digest *digest, const Thread *thread, Step *call) {
    Process *process = &digest->processes.items[thread->process];
    switch (call->kind) {
    case CALL_COPY:
        return begin_copy(digest, process, call);
    case CALL_WAIT:
        return call->subject && call->subject == tally_of(digest, thread->last_copy)->place
                   ? thread->last_copy
                   : 0;
    case CALL_ALLOCATE:
    case CALL_PIN:
    case CALL_ALLOCATE_MANAGED:
        return call->role == STEP_MAPPING ? map(digest, process, call)
                                          : allocate(digest, process, call);
    case CALL_FREE:
    case CALL_UNPIN:
        return release_range(digest, process, digest->blocks.items[call->subject]);
    case CALL_PREFETCH: {
        Block block = digest->blocks.items[call->subject];
        const Range *range = ranges_find(&process->managed, block.address, block.bytes);
        tally_of(digest, range ? range->use : 0)->site.prefetches++;
        return 0;
    }
    default:
        return 0;
    }
}

static uint32_t use_of_pages(Digest *digest, const Step *step) {
    Block block = digest->blocks.items[step->subject];
    bool is_fault = step->kind >= FAULTS_ON_GPU;
    bool to_gpu = step->kind == MIGRATION_TO_GPU;
    Range *range = ranges_find(&digest->processes.items[step->thread].managed, block.address,
                               is_fault ? 1 : (uint64_t)block.bytes);
    uint32_t use = range ? range->use : (uint32_t)block.use;
    Site *site = &tally_of(digest, use)->site;
    digest->uses.items[use].has_moved = true;
    if (is_fault) {
        site->faults += block.bytes;
        *(step->kind == FAULTS_ON_GPU ? &digest->gpu_faults : &digest->host_faults) += block.bytes;
        return use;
    }
    *(to_gpu ? &site->to_gpu_bytes : &site->to_host_bytes) += block.bytes;
    if (range) {
        site->bounced_bytes +=
            range_move(range, to_gpu, block.address, block.bytes, &digest->failed);
    }
    return use;
}

static void change_work(TimeSweep *sweep, const Step *step, int more) {
    Lane lane = lane_of(step->kind);
    sweep->running[lane] += (uint32_t)more;
    if (lane != KERNEL) {
        change_use(sweep, step->subject, 0, more);
        return;
    }
    Process *process = &sweep->digest->processes.items[step->thread];
    process->kernels += (uint32_t)more;
    if (process->kernels == (more > 0)) {
        settle_all(sweep, process);
    }
}

// Once a step has begun, its subject is the use that gets its time.
static void begin_work(TimeSweep *sweep, Step *step) {
    if (step->kind >= MIGRATION_TO_GPU) {
        step->subject = use_of_pages(sweep->digest, step);
    }
    if (step->kind < FAULTS_ON_GPU) {
        change_work(sweep, step, 1);
        schedule(sweep, (Due){step->end, step, false});
    }
}

static void begin_call(TimeSweep *sweep, Step *call) {
    Thread *thread = &sweep->digest->threads.items[call->thread];
    if (call->kind == CALL_COPY) {
        thread->next_fill = call->role == STEP_FILLING ? call->subject : 0;
    }
    if (call->role == STEP_FILLING) {
        review_thread(sweep, thread);
        return;
    }
    call->subject = use_of_call(sweep->digest, thread, call);
    if (call->kind == CALL_COPY || (thread->depth == 0 && call->kind != CALL_SET_UP)) {
        thread->last_copy = call->kind == CALL_COPY ? call->subject : 0;
    }
    if (thread->depth < MAX_CALL_DEPTH) {
        thread->open[thread->depth++] = call;
        schedule(sweep, (Due){call->end, call, false});
    }
    review_thread(sweep, thread);
}

static void end_call(TimeSweep *sweep, Step *call) {
    Thread *thread = &sweep->digest->threads.items[call->thread];
    thread->watching++;
    sweep->digest->uses.items[call->subject].large_calls -= call->role == STEP_LARGE;
    schedule(sweep, (Due){call->end + call->overhead, call, true});
    for (size_t i = 0; i < thread->depth; i++) {
        if (thread->open[i] == call) {
            thread->open[i] = thread->open[--thread->depth];
        }
    }
    review_thread(sweep, thread);
}

static void run_until(TimeSweep *sweep, uint64_t time) {
    while (sweep->due.count > 0 && sweep->due.items[0].time <= time) {
        Due due = take_soonest(sweep);
        advance(sweep, due.time);
        if (due.step->kind >= GPU_UPLOAD) {
            change_work(sweep, due.step, -1);
        } else if (due.is_overhead) {
            Thread *thread = &sweep->digest->threads.items[due.step->thread];
            thread->watching--;
            review_thread(sweep, thread);
        } else {
            end_call(sweep, due.step);
        }
    }
}

void sweep_steps(Digest *digest) {
    sort_by_key(digest->steps.items, digest->steps.count, sizeof(Step));
    TimeSweep sweep = {.digest = digest,
                       .now = digest->steps.count ? digest->steps.items[0].start : 0};
    sweep.part_ns[PART_START_UP] = sweep.now;
    sweep.threads_in[PART_UNSEEN] = (uint32_t)digest->threads.count;
    for (size_t i = 0; i < digest->steps.count && !digest->failed; i++) {
        Step *step = &digest->steps.items[i];
        run_until(&sweep, step->start);
        advance(&sweep, step->start);
        if (step->kind >= GPU_UPLOAD) {
            begin_work(&sweep, step);
        } else {
            begin_call(&sweep, step);
        }
    }
    run_until(&sweep, UINT64_MAX);
    sweep.part_ns[PART_START_UP] += digest->wall_ns - sweep.now;
    for (size_t part = 0; part < TIME_PART_COUNT; part++) {
        digest->record->profile.part_s[part] = seconds_of(sweep.part_ns[part]);
    }
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        digest->record->profile.busy_s[lane] = seconds_of(sweep.busy_ns[lane]);
    }
    free(sweep.due.items);
}
