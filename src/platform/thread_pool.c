#include "platform/thread_pool.h"

#include "base/clock.h"
#include "platform/process.h"
#include "platform/ranks.h"
#include "platform/system.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { AFFINITY_LASTS_NS = 1000000, QUOTA_LASTS_NS = 1000000000 };

// Long enough to bridge the gap between calls that follow each other, as waking takes longer than
// a small job. It is also all the CPU time that an idle worker spends.
enum { USUAL_SPIN_NS = 200000 };

// A worker that spins among busy threads uses up its fair share, and is then not let in at once
// when there is work.
enum { CROWDED_SPIN_NS = 15000, CROWDING_LASTS_NS = 500000000, AWAKE_SPIN_NS = 10000000 };

typedef struct {
    size_t threads;     // By MEMSTRAT_THREADS, which binds even a caller who asks for more.
    size_t local_ranks; // The processes of the job on this host,
    size_t job_cores;   // and the cores that they have between them.
} Limits;

// Global, as all the plans of a process share its cores. process_lock guards the plain members.
static struct {
    ThreadPool *pools;
    Limits limits; // With no threads until the first survey.
    atomic_size_t quota;
    _Atomic int64_t quota_read_ns;
} shared;

static _Thread_local struct {
    ThreadPool *pool;
    cpu_set_t affinity; // At the last look,
    cpu_set_t cores;    // and what it stood for.
    Limits limits;
    size_t sharers; // The ranks that run on those cores.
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

// Anything but a positive whole number sets no limit.
static size_t thread_limit(void) {
    const char *text = getenv("MEMSTRAT_THREADS");
    char *end = NULL;
    long count = text ? strtol(text, &end, 10) : 0;
    return count > 0 && !end[strspn(end, " \t\r\n")] ? (size_t)count : SIZE_MAX;
}

static Limits read_limits(void) {
    Launcher launcher = launcher_from_environment();
    Limits limits = {thread_limit(), max_size(1, launcher.local_ranks)};
    if (limits.local_ranks > 1) {
        cpu_set_t cores = launcher_cores(&launcher);
        limits.job_cores = (size_t)CPU_COUNT(&cores);
    }
    return limits;
}

// The environment is read only in a survey, as another thread may be changing it at any other time.
static void look(bool surveys) {
    cpu_set_t affinity = affinity_of(0);
    if (own.is_worker) {
        own.cores = own.pool->cores;
    } else if (surveys || !CPU_EQUAL(&affinity, &own.affinity)) {
        own.affinity = affinity;
        own.cores = affinity_without_openmp(&affinity);
    }
    process_lock();
    if (surveys || shared.limits.threads == 0) {
        shared.limits = read_limits();
        read_quota();
    }
    own.limits = shared.limits;
    own.pool = find_or_add(&own.cores, own.node_from_1 - 1);
    process_unlock();
    size_t cores = (size_t)CPU_COUNT(&own.cores);
    own.sharers = ranks_sharing(cores, own.limits.job_cores, own.limits.local_ranks);
    own.threads = min_size(own.limits.threads, cores / own.sharers);
    own.looked_ns = clock_now();
    int64_t spin_ns = own.keeps_awake ? AWAKE_SPIN_NS : USUAL_SPIN_NS;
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
    bool adapts = usual < AWAKE_SPIN_NS;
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
    if (!pool_of_caller()) {
        return 1;
    }
    return max_size(1, min_size(own.threads, shared.quota / own.limits.local_ranks));
}

size_t pool_cores_allowed(void) {
    size_t threads = pool_threads_allowed();
    if (threads == 1) {
        return 1;
    }
    if (own.pool->physical_cores == 0) {
        own.pool->physical_cores = physical_cores_in("", &own.pool->cores);
    }
    return max_size(1, min_size(threads, own.pool->physical_cores / own.sharers));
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

// A thread inherits its maker's memory policy, which is the pool's, and its affinity, which OpenMP
// may have narrowed.
static bool start_worker(ThreadPool *pool, void *(*run)(void *worker)) {
    Worker *worker = &pool->workers[pool->size];
    worker->pool = pool;
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, worker) != 0) {
        return false;
    }
    // The system's own choice stands where it refuses one of these.
    (void)pthread_setaffinity_np(thread, sizeof pool->cores, &pool->cores);
    (void)pthread_setname_np(thread, "memstrat");
    (void)pthread_detach(thread);
    pool->size++;
    return true;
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
    size = min_size(min_size(size, MAX_WORKERS), shared.limits.threads - 1);
    while (pool->size < size && start_worker(pool, run)) {
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    process_unlock();
}
