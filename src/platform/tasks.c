#include "platform/tasks.h"

#include "platform/futex.h"

// Waking a core costs its waker microseconds, so those who are woken wake the rest.
enum { WAKE_AT_ONCE = 4 };
// Looking for parts that others have left costs more than it can gain on a shorter one.
enum { WORTH_STEALING_NS = 50000 };

static unsigned bit_of(size_t worker) {
    return 1U << worker % 32;
}

// The bell rings once more, for a worker that has said that it sleeps but does not yet.
static void wake_some(Task *task) {
    ThreadPool *pool = task->pool;
    unsigned bits = 0;
    for (size_t woken = 0, i = 0; woken < WAKE_AT_ONCE && task->roused < task->offered &&
                                  (i = task->roused++) < task->offered;) {
        if (atomic_exchange(&pool->asleep[task->workers[i]], false)) {
            bits |= bit_of(task->workers[i]);
            woken++;
        }
    }
    if (bits) {
        pool->bell++;
        futex_wake(&pool->bell, bits);
    }
}

void task_announce(Task *task) {
    if (task->offered == 0) {
        return;
    }
    task->pool->bell++;
    for (size_t i = 0; i < task->offered; i++) {
        if (task->pool->asleep[task->workers[i]]) {
            task->roused = i;
            wake_some(task);
            return;
        }
    }
}

unsigned task_announcements(const Task *task) {
    return task->pool->bell;
}

// Closes the task's offer number `index` if it is open.
static bool take_back(const Task *task, size_t index) {
    size_t worker = task->workers[index];
    unsigned offer = task->pool->offers[worker];
    unsigned open = offer - 2;
    atomic_uint *claim = &task->pool->workers[worker].claim;
    return *claim == open && atomic_compare_exchange_strong(claim, &open, offer);
}

// From the last, as those workers are the last to be woken.
static void do_parts_left_open(const Task *task) {
    for (size_t i = task->offered; i-- > 0;) {
        if (take_back(task, i)) {
            task->work(task->context, task->own_parts + i, task->parts);
        }
    }
}

static void set_claim(Worker *self, unsigned claim) {
    self->claim = claim;
    if (self->awaited) {
        futex_wake(&self->claim, FUTEX_BITSET_MATCH_ANY);
    }
}

// An offer of help stays open, for the next announcement.
static void serve(Worker *self, struct Assignment assignment, unsigned offer) {
    Task *task = assignment.task;
    wake_some(task);
    if (task->help) {
        task->help(task->context);
        set_claim(self, offer - 2);
        return;
    }
    int64_t start = clock_now();
    task->work(task->context, assignment.part, task->parts);
    if (clock_now() - start > WORTH_STEALING_NS) {
        do_parts_left_open(task);
    }
    set_claim(self, offer);
}

static void await_bell(ThreadPool *pool, size_t index, unsigned seen, Spin *spin) {
    int64_t spin_ns = pool_spin_ns(pool);
    while (pool->bell == seen && spin_on(spin, spin_ns)) {
    }
    if (spin->stalled) {
        pool_note_crowding();
    }
    if (pool->bell == seen) {
        pool_review_quota();
        pool->asleep[index] = true;
        futex_wait(&pool->bell, seen, bit_of(index));
        pool->asleep[index] = false;
        // Unless it finds work, it sleeps again at once.
        *spin = (Spin){.since = 1, .latest = clock_now()};
    }
}

static void *run_worker(void *worker) {
    Worker *self = worker;
    ThreadPool *pool = self->pool;
    size_t index = (size_t)(self - pool->workers);
    pool_join(pool);
    unsigned last_offer = 0;
    for (Spin spin = {0};;) {
        unsigned bell = pool->bell;
        unsigned offer = pool->offers[index];
        unsigned open = offer - 2;
        // One that came too late stays awake for the next, or a quick caller would never get help.
        spin = offer == last_offer ? spin : (Spin){0};
        last_offer = offer;
        if (self->claim == open && atomic_compare_exchange_strong(&self->claim, &open, offer - 1)) {
            spin = (Spin){0};
            serve(self, pool->assignments[index], offer);
        }
        await_bell(pool, index, bell, &spin);
    }
    return NULL;
}

void pool_prepare(size_t threads) {
    ThreadPool *pool = threads > 1 ? pool_of_caller() : NULL;
    if (pool) {
        pool_grow(pool, threads - 1, run_worker);
    }
}

// Workers are taken in order, so that a part meets the core whose cache holds its data.
static void engage(Task *task, size_t wanted) {
    ThreadPool *pool = task->pool;
    size_t size = pool ? pool->size : 0;
    for (size_t worker = 0; worker < size && task->offered < wanted; worker++) {
        if (!pool->engaged[worker] && !atomic_exchange(&pool->engaged[worker], true)) {
            task->workers[task->offered++] = (uint16_t)worker;
        }
    }
}

// What has not changed is not written, so that it stays in the workers' caches.
static void make_offers(Task *task) {
    ThreadPool *pool = task->pool;
    task->own_parts = task->parts - task->offered;
    atomic_init(&task->roused, task->offered);
    unsigned offers[MAX_WORKERS];
    for (size_t i = 0; i < task->offered; i++) {
        struct Assignment *assignment = &pool->assignments[task->workers[i]];
        if (assignment->task != task || assignment->part != task->own_parts + i) {
            *assignment = (struct Assignment){task, task->own_parts + i};
        }
        offers[i] = pool->offers[task->workers[i]] + 2;
    }
    for (size_t i = 0; i < task->offered; i++) {
        atomic_store_explicit(&pool->offers[task->workers[i]], offers[i], memory_order_release);
    }
    task_announce(task);
}

static void begin(Task *task, Work work, Help help, void *context, size_t parts, size_t workers) {
    task->work = work;
    task->help = help;
    task->context = context;
    task->parts = parts;
    task->offered = 0;
    task->pool = workers > 0 ? pool_of_caller() : NULL;
    if (task->pool) {
        pool_grow(task->pool, workers, run_worker);
    }
    engage(task, workers);
}

void task_start(Task *task, Work work, void *context) {
    begin(task, work, NULL, context, 1, 1);
    // Its caller will not be there to do it, so it gets a new worker rather than none.
    for (size_t size = 0; task->pool && task->offered == 0 && task->pool->size > size;) {
        size = task->pool->size;
        pool_grow(task->pool, size + 1, run_worker);
        engage(task, 1);
    }
    make_offers(task);
}

void task_ask_for_help(Task *task, size_t helpers, Help help, void *context) {
    begin(task, NULL, help, context, helpers, helpers);
    make_offers(task);
}

static void await_closing(const Task *task, size_t index) {
    Worker *worker = &task->pool->workers[task->workers[index]];
    unsigned offer = task->pool->offers[task->workers[index]];
    for (Spin spin = {0}; worker->claim != offer && !(task->help && take_back(task, index));) {
        if (!spin_on(&spin, pool_spin_ns(task->pool))) {
            worker->awaited = true;
            futex_wait(&worker->claim, offer - 1, FUTEX_BITSET_MATCH_ANY);
            worker->awaited = false;
        }
    }
}

void task_finish(Task *task) {
    for (size_t part = 0; task->work && part < task->own_parts; part++) {
        task->work(task->context, part, task->parts);
    }
    for (size_t i = 0; i < task->offered; i++) {
        __builtin_prefetch(&task->pool->workers[task->workers[i]]);
    }
    if (task->work) {
        do_parts_left_open(task);
    }
    for (size_t i = 0; i < task->offered; i++) {
        await_closing(task, i);
    }
    for (size_t i = 0; i < task->offered; i++) {
        atomic_store_explicit(&task->pool->engaged[task->workers[i]], false, memory_order_release);
    }
}

void pool_run(size_t parts, Work work, void *context) {
    if (parts <= 1) {
        work(context, 0, 1);
        return;
    }
    Task task;
    begin(&task, work, NULL, context, parts, parts - 1);
    make_offers(&task);
    task_finish(&task);
}
