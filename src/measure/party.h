// Keeps the threads of several GPUs in step, though any of them may skip a part or leave.
#pragma once

#include "measure/measure.h"

#include <stdatomic.h>

struct Party {
    List devices;
    _Atomic uint64_t reached[MAX_LIST];
    const volatile sig_atomic_t *stop;
};

// Returns when every member has reached this moment or a later one. A member's moments must grow.
// It does nothing for a GPU that is measured alone.
void party_meet(const Company *company, uint64_t moment);
void party_leave(const Company *company);
