#include "platform/process.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

// A callback that waits for the exiting thread must not keep the process alive for ever.
#define PATIENCE_S 30

static struct {
    pthread_mutex_t lock;
    atomic_uint generation;
    atomic_size_t threads_inside;
    atomic_bool closed;
    atomic_bool hooked_exit;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local size_t depth;
static _Thread_local bool is_closer;

void process_lock(void) {
    pthread_mutex_lock(&process.lock);
}

void process_unlock(void) {
    pthread_mutex_unlock(&process.lock);
}

static void begin_as_child(void) {
    process.generation++;
    process.threads_inside = depth > 0;
    process.closed = false;
    process_unlock();
}

__attribute__((constructor)) static void hook_fork(void) {
    (void)pthread_atfork(process_lock, process_unlock, begin_as_child);
}

unsigned process_generation(void) {
    return process.generation;
}

bool process_is_closed(void) {
    return process.closed && !is_closer;
}

bool process_enter(Error *error) {
    if (depth++ > 0) {
        return true;
    }
    process.threads_inside++;
    if (process_is_closed()) {
        process_leave();
        return FAIL(error, ERROR_UNAVAILABLE, "the process is exiting");
    }
    return true;
}

void process_leave(void) {
    if (--depth == 0) {
        process.threads_inside--;
    }
}

void process_close(void) {
    is_closer = true;
    process.closed = true;
    for (int64_t start = clock_now();
         process.threads_inside > (depth > 0) && seconds_since(start) < PATIENCE_S;) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
}

void process_close_at_exit(void) {
    if (!atomic_exchange(&process.hooked_exit, true)) {
        (void)atexit(process_close);
    }
}
