// Keeps the threads of several GPUs in step, though any of them may skip a part or leave.
#pragma once

#include "measure/values.h"
#include "results/record.h"

#include <signal.h>
#include <stdatomic.h>

// The GPUs that are measured at the same moment.
typedef struct {
    List devices;
    _Atomic uint64_t reached[MAX_LIST];
    const volatile sig_atomic_t *stop;
} Barrier;

typedef struct {
    Barrier *barrier; // NULL for a GPU that is measured alone.
    size_t index;
    const Record *alone; // Its earlier record, whose work and tunings are repeated.
    size_t sharer;       // Its place among the GPUs that share its NUMA node,
    size_t sharers;      // and their number.
    size_t host_bytes;   // Its share of the host's memory.
} BarrierMember;

// Returns when every member has reached this moment or a later one. A member's moments must grow.
// It does nothing for a GPU that is measured alone.
void barrier_wait(const BarrierMember *member, uint64_t moment);
void barrier_leave(const BarrierMember *member);
