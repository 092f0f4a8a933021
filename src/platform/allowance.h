// How much of the host this process may use: by affinity, and by OpenMP's variables,
// which launchers and users set for every threaded library.
#pragma once

#include "base/common.h"

#include <sched.h>

typedef struct {
    size_t threads;      // By OMP_NUM_THREADS and the next.
    size_t thread_limit; // OMP_THREAD_LIMIT, which binds even a caller who asks for more.
    size_t stack_bytes;  // OMP_STACKSIZE, or 0.
    int64_t spin_ns;     // Before an idle thread sleeps, by OMP_WAIT_POLICY.
    bool binds;          // OMP_PROC_BIND or a list of places asks for a core to each thread.
    cpu_set_t places;    // Empty if none are listed.
} Allowance;

Allowance allowance_read(void);
// The cores on which the calling thread's work may run.
cpu_set_t allowance_cores(const Allowance *allowance);
// Reads a list such as "0-15,32-47" or "0 4-10:2".
cpu_set_t cores_in_list(const char *list);
