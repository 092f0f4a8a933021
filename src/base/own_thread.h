// A thread of ours in somebody's program, whose signals must reach its own threads.
#pragma once

#include <pthread.h>
#include <signal.h>

// Returns as pthread_create does.
static inline int own_thread_start(pthread_t *thread, void *(*run)(void *), void *context) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}
