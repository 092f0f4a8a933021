#include "platform/thread_pool.h"

#include "base/clock.h"
#include "platform/process.h"
#include "platform/system.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { AFFINITY_LASTS_NS = 1000000, QUOTA_LASTS_NS = 1000000000 };

// A worker that spins among busy threads uses up its fair share, and is then not let in at once
// when there is work.
enum { CROWDED_SPIN_NS = 15000, CROWDING_LASTS_NS = 500000000, AWAKE_SPIN_NS = 10000000 };

// Global, as all the plans of a process share its cores. process_lock guards the plain members.
static struct {
    ThreadPool *pools;
    Allowance allowance; // With no threads until the first survey.
    atomic_size_t quota;
    _Atomic int64_t quota_read_ns;
} shared;

static _Thread_local struct {
    ThreadPool *pool;
    size_t threads;
    int64_t looked_ns;
    int node_from_1;
    bool is_worker;
    bool keeps_awake;
} own;

static void read_quota(void) {
    shared.quota = system_core_quota("");
    shared.quota_read_ns = clock_now();
}

void pool_review_quota(void) {
    int64_t last = shared.quota_read_ns;
    if (clock_now() - last > QUOTA_LASTS_NS &&
        atomic_compare_exchange_strong(&shared.quota_read_ns, &last, clock_now())) {
        read_quota();
    }
}

// Mapped, so that the pages for workers that never start cost nothing.
static ThreadPool *find_or_add(const cpu_set_t *cores, int node) {
    if (shared.pools && shared.pools->generation != process_generation()) {
        shared.pools = NULL; // Their workers stayed in the parent.
    }
    ThreadPool *pool = shared.pools;
    while (pool && !(pool->node == node && CPU_EQUAL(&pool->cores, cores))) {
        pool = pool->next;
    }
    if (pool) {
        return pool;
    }
    pool = mmap(NULL, sizeof *pool, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pool == MAP_FAILED) {
        return NULL;
    }
    pool->cores = *cores;
    pool->node = node;
    pool->generation = process_generation();
    pool->next = shared.pools;
    return shared.pools = pool;
}

// The environment is read only in a survey, as another thread may be changing it at any other time.
static void look(bool surveys) {
    process_lock();
    if (surveys || shared.allowance.threads == 0) {
        shared.allowance = allowance_read();
        read_quota();
    }
    Allowance allowance = shared.allowance;
    process_unlock();
    cpu_set_t cores = own.is_worker ? own.pool->cores : allowance_cores(&allowance);
    process_lock();
    own.pool = find_or_add(&cores, own.node_from_1 - 1);
    process_unlock();
    own.threads = min_size(allowance.threads, (size_t)CPU_COUNT(&cores));
    own.looked_ns = clock_now();
    int64_t spin_ns = own.keeps_awake && allowance.spin_ns > 0 ? AWAKE_SPIN_NS : allowance.spin_ns;
    if (own.pool && !own.is_worker && own.pool->spin_ns != spin_ns) {
        own.pool->spin_ns = spin_ns;
    }
}

void pool_keep_awake(bool awake) {
    own.keeps_awake = awake;
    look(false);
}

void pool_note_crowding(void) {
    if (own.pool) {
        own.pool->crowded_until_ns = clock_now() + CROWDING_LASTS_NS;
    }
}

int64_t pool_spin_ns(const ThreadPool *pool) {
    int64_t usual = pool->spin_ns;
    bool adapts = usual > CROWDED_SPIN_NS && usual < AWAKE_SPIN_NS;
    return adapts && clock_now() < pool->crowded_until_ns ? CROWDED_SPIN_NS : usual;
}

ThreadPool *pool_of_caller(void) {
    if (!own.pool || own.pool->generation != process_generation() ||
        clock_now() - own.looked_ns > AFFINITY_LASTS_NS) {
        look(false);
    }
    return own.pool;
}

size_t pool_threads_allowed(void) {
    return pool_of_caller() ? max_size(1, min_size(own.threads, shared.quota)) : 1;
}

size_t pool_survey(void) {
    look(true);
    return pool_threads_allowed();
}

void pool_note_node(int node) {
    own.node_from_1 = node + 1;
    own.pool = NULL;
}

void pool_join(ThreadPool *pool) {
    own.pool = pool;
    own.node_from_1 = pool->node + 1;
    own.is_worker = true;
}

// The first core is left to the caller.
static cpu_set_t core_for(const ThreadPool *pool, size_t worker) {
    size_t wanted = (worker + 1) % (size_t)CPU_COUNT(&pool->cores);
    cpu_set_t one;
    CPU_ZERO(&one);
    for (size_t core = 0, seen = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, &pool->cores) && seen++ == wanted) {
            CPU_SET(core, &one);
        }
    }
    return one;
}

// A thread inherits its maker's affinity and memory policy, which are the pool's.
static bool start_worker(ThreadPool *pool, void *(*run)(void *worker)) {
    const Allowance *allowance = &shared.allowance;
    Worker *worker = &pool->workers[pool->size];
    worker->pool = pool;
    pthread_attr_t attributes;
    pthread_t thread;
    if (pthread_attr_init(&attributes) != 0) {
        return false;
    }
    // The system's own choice stands where it refuses one of these.
    (void)pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (allowance->stack_bytes) {
        (void)pthread_attr_setstacksize(&attributes, max_size(allowance->stack_bytes, MIB));
    }
    bool started = pthread_create(&thread, &attributes, run, worker) == 0;
    pthread_attr_destroy(&attributes);
    if (started) {
        cpu_set_t cores = allowance->binds ? core_for(pool, pool->size) : pool->cores;
        (void)pthread_setaffinity_np(thread, sizeof cores, &cores);
        (void)pthread_setname_np(thread, "memstrat");
        pool->size++;
    }
    return started;
}

// Workers start with every signal blocked but those of their own faults, so that the program's
// handlers run on the program's threads.
void pool_grow(ThreadPool *pool, size_t size, void *(*run)(void *worker)) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    if (pool->size >= size) {
        return;
    }
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        sigdelset(&blocked, faults[i]);
    }
    process_lock();
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    size = min_size(min_size(size, MAX_WORKERS), shared.allowance.thread_limit - 1);
    while (pool->size < size && start_worker(pool, run)) {
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    process_unlock();
}
