// The threads that fill, check, stage and compute for every plan of the process.
//
// A task is offered to idle workers, and its caller works on it too. At the end the caller takes
// back each offer that is still open, so it waits only for workers that hold a piece of the work.
// Nothing here fails: without workers, the caller does it all.
#pragma once

#include "platform/thread_pool.h"

typedef void (*Work)(void *context, size_t part, size_t parts);
// Does what can be done without waiting.
typedef void (*Help)(void *context);

// Its members are private. It must stay where it is from its start to task_finish.
typedef struct Task {
    Work work;
    Help help;
    void *context;
    size_t parts;
    size_t own_parts; // The leading ones, which were not offered.
    ThreadPool *pool;
    size_t offered;
    atomic_size_t roused; // The workers before this one need no waking.
    uint16_t workers[MAX_WORKERS];
} Task;

// Calls `work` once for each part from 0 to `parts` - 1, on up to as many threads. Part 0 is the
// caller's. Parts must not wait for each other, as one thread may get several.
void pool_run(size_t parts, Work work, void *context);
// Starts the workers for so many threads now, so that no later task has to.
void pool_prepare(size_t threads);

// Has a worker call `work` in the background, with part 0 of 1.
void task_start(Task *task, Work work, void *context);
// Has up to `helpers` workers call `help`, at first and after each task_announce.
void task_ask_for_help(Task *task, size_t helpers, Help help, void *context);
void task_announce(Task *task);
// Whether anything of it can happen before task_finish.
static inline bool task_has_workers(const Task *task) {
    return task->offered > 0;
}
// For a helper: a number that changes with each announcement.
unsigned task_announcements(const Task *task);
// Does the parts that nobody has taken, and waits for the workers that are in the task.
void task_finish(Task *task);
