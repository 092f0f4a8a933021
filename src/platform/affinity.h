// The cores on which this process may run. `root` goes before sysfs paths.
#pragma once

#include "base/common.h"

#include <sched.h>

// Reads a list such as "0-15,32-47".
cpu_set_t cores_in_list(const char *list);
// The hardware threads of one core count once.
size_t physical_cores_in(const char *root, const cpu_set_t *cores);

// The affinity of a process, or for 0 of the calling thread. Every core, if it is unknown.
cpu_set_t affinity_of(pid_t process);
// An OpenMP runtime that holds a thread to one of its places says nothing by that of the job's
// cores. Gives all its places if the calling thread's `affinity` is one, or else `affinity`.
cpu_set_t affinity_without_openmp(const cpu_set_t *affinity);
