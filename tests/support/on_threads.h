#pragma once

#include <criterion/criterion.h>
#include <pthread.h>

// Runs `work` on so many threads at once, each with a pointer to its number, and waits for all.
static inline void run_on_threads(size_t count, void *(*work)(void *number)) {
    enum { MAX_THREADS_AT_ONCE = 64 };
    pthread_t threads[MAX_THREADS_AT_ONCE];
    size_t numbers[MAX_THREADS_AT_ONCE];
    cr_assert_leq(count, MAX_THREADS_AT_ONCE);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = i;
        cr_assert_eq(pthread_create(&threads[i], NULL, work, &numbers[i]), 0);
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
    }
}
