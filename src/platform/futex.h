// Sleeping until a word of memory changes, and the spinning that comes before it.
#pragma once

#include "base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

// Returns at once unless the word is `seen`, and may return early. A wake must share one of `bits`.
static inline void futex_wait(atomic_uint *word, unsigned seen, unsigned bits) {
    (void)syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, seen, NULL, NULL, bits);
}

static inline void futex_wake(atomic_uint *word, unsigned bits) {
    (void)syscall(SYS_futex, word, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL, bits);
}

// A thread that stands still for this long has lost its core.
enum { STALL_NS = 1000000 };

typedef struct {
    int64_t since; // 0 at first.
    int64_t latest;
    bool stalled;
    unsigned turns;
} Spin;

// One turn of a waiting loop; false once it has lasted `limit_ns`. It never yields the core, which
// on a busy host would give it away for a whole time slice.
static inline bool spin_on(Spin *spin, int64_t limit_ns) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    if (++spin->turns % 16 != 0) {
        return true;
    }
    int64_t now = clock_now();
    spin->stalled |= spin->since && now - spin->latest > STALL_NS;
    spin->latest = now;
    spin->since = spin->since ? spin->since : now;
    return now - spin->since < limit_ns;
}
