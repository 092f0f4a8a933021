// The driver hands over its records of migrations some milliseconds late, even after a forced
// flush.
#pragma once

#include "platform/cupti_abi.h"

#include <stdatomic.h>
#include <time.h>

enum { QUIET_NS = 20000000, WAITS_FOR_THE_FIRST = 5, MAX_WAITS = 100 };

// `arrived` counts those records, as the buffer callback sees them. False if a flush failed, or if
// they never stopped coming.
static inline bool cupti_flush_until_quiet(const CuptiFunctions *call,
                                           const atomic_size_t *arrived) {
    bool ok = call->flush(ABI_FLUSH_FORCED) == ABI_SUCCESS;
    for (size_t waits = 1; ok && waits <= MAX_WAITS; waits++) {
        size_t before = *arrived;
        nanosleep(&(struct timespec){.tv_nsec = QUIET_NS}, NULL);
        ok = call->flush(ABI_FLUSH_FORCED) == ABI_SUCCESS;
        if (*arrived == before && (before > 0 || waits >= WAITS_FOR_THE_FIRST)) {
            return ok;
        }
    }
    return false;
}
