#include "measure/machine.h"

#include "base/clock.h"
#include "base/median.h"
#include "platform/memory.h"
#include "platform/system.h"
#include "staging/host_copy.h"

#include <math.h>

#define COPY_BYTES (gpu_is_simulated ? 256 * KIB : 128 * MIB)
#define BUDGET_S 0.03
// A reading serves for this many times as long as it took, so a sweep of short cases stays short.
enum { FRESH_FOR = 5, FEWEST_COPIES = 3, MAX_COPIES = 15 };

typedef struct {
    char *to;
    char *from;
    size_t bytes;
} Halves;

static void copy_share(void *context, size_t part, size_t parts) {
    const Halves *halves = context;
    Share share = share_of(halves->bytes, 4 * KIB, part, parts);
    copy_non_temporal(halves->to + share.first, halves->from + share.first, share.count);
}

// Each copy reads what the one before wrote with non-temporal stores, so the first is not counted.
static double time_copies(const Job *job, Halves halves) {
    double seconds[1 + MAX_COPIES];
    size_t count = 0;
    int64_t first = clock_now();
    while (count <= FEWEST_COPIES || (count <= MAX_COPIES && seconds_since(first) < BUDGET_S)) {
        int64_t start = clock_now();
        pool_run(threads_for_bytes(job->threads, halves.bytes), copy_share, &halves);
        seconds[count++] = seconds_since(start);
        halves = (Halves){halves.from, halves.to, halves.bytes};
    }
    return median_of(seconds + 1, count - 1);
}

static double take_reading(const Job *job) {
    Buffer memory = {0};
    Error ignored = {0};
    double bandwidth = NAN;
    if (system_available_memory("") / 4 >= COPY_BYTES &&
        pageable_allocate(&memory, 2 * COPY_BYTES, &ignored)) {
        touch_pages(job->threads, memory.data, memory.bytes);
        bandwidth = (double)COPY_BYTES /
                    time_copies(job, (Halves){memory.data, memory.data + COPY_BYTES, COPY_BYTES});
    }
    buffer_free(&memory, &ignored);
    return isfinite(bandwidth) ? bandwidth : NAN;
}

double host_speed_now(HostSpeed *speed, const Job *job) {
    int64_t start = clock_now();
    if (start >= speed->fresh_until) {
        speed->bytes_per_s = take_reading(job);
        int64_t end = clock_now();
        speed->fresh_until = end + FRESH_FOR * (end - start);
    }
    return speed->bytes_per_s;
}
