// For loops that wait for another thread or process, where a wake-up would take too long.
#pragma once

#include "base/clock.h"

#include <sched.h>

typedef struct {
    int64_t since; // 0 at first.
} Waiting;

// Stays on the core for `spinning_s`, and naps from then on. Returns the seconds waited so far.
static inline double wait_a_moment(Waiting *waiting, double spinning_s) {
    waiting->since = waiting->since ? waiting->since : clock_now();
    double waited_s = seconds_since(waiting->since);
    if (waited_s > spinning_s) {
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    } else {
        sched_yield();
    }
    return waited_s;
}
