// A pool is the workers of one placement: a set of cores, and a NUMA node for memory. All the
// threads of a process that have that placement share it, so most processes have one. It is never
// freed, which lets a worker wait on it without anybody having to wait for that worker.
#pragma once

#include "platform/affinity.h"

#include <stdatomic.h>

enum { MAX_WORKERS = 1023, CACHE_LINE = 64 };

// Offers to a worker count up in twos. Its claim is two less than its offer while that is open, one
// less while it is being served, and equal once it is closed.
typedef struct {
    _Alignas(2 * CACHE_LINE) atomic_uint claim;
    atomic_bool awaited;
    struct ThreadPool *pool;
} Worker;

// Laid out by who writes what, so that one cache line starts the first 15 workers.
typedef struct ThreadPool {
    _Alignas(CACHE_LINE) atomic_uint bell; // Changes whenever there may be something to do.
    atomic_uint offers[MAX_WORKERS];
    struct Assignment {
        struct Task *task;
        size_t part;
    } assignments[MAX_WORKERS + 1];
    atomic_bool asleep[MAX_WORKERS + 1];
    atomic_bool engaged[MAX_WORKERS + 1];
    Worker workers[MAX_WORKERS];
    atomic_size_t size;
    _Atomic int64_t spin_ns;
    _Atomic int64_t crowded_until_ns;
    cpu_set_t cores;
    atomic_size_t physical_cores; // 0 until somebody asks.
    int node;
    unsigned generation; // Of the process that made it.
    struct ThreadPool *next;
} ThreadPool;

// Looks again at the environment, the cgroups and the calling thread's affinity. Returns how many
// threads may work for it, itself included.
size_t pool_survey(void);
// The same figure at almost no cost. It follows affinity within a millisecond, and the cgroups
// within a second of the workers' last work.
size_t pool_threads_allowed(void);
// The same, but the hardware threads of one core count once.
size_t pool_cores_allowed(void);
// Tells that the calling thread now prefers this node's memory, or none if it is negative.
void pool_note_node(int node);

// Tells that the calling thread has just lost its core for a while.
void pool_note_crowding(void);
// For measuring: keeps the calling thread's workers awake between tasks. A GPU reads the caches of
// a sleeping core at half the speed, so times would depend on when the workers dozed off.
void pool_keep_awake(bool awake);
// How long a thread that has nothing to do should stay on its core.
int64_t pool_spin_ns(const ThreadPool *pool);

// The calling thread's; NULL if there is no memory for it.
ThreadPool *pool_of_caller(void);
// Starts workers, as far as the system lets it, until there are `size`. `run` gets the Worker.
void pool_grow(ThreadPool *pool, size_t size, void *(*run)(void *worker));

// For workers: first of all, and before each sleep.
void pool_join(ThreadPool *pool);
void pool_review_quota(void);
