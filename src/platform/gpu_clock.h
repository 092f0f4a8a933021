// The clock of trials. It is defined beside the runtime that the program is linked with: the
// monotonic clock with a GPU, and a made-up one on the simulator, so that choices there repeat.
#pragma once

#include "platform/device.h"

int64_t gpu_clock_now(void); // In nanoseconds.
void gpu_clock_sleep(int64_t duration_ns);
// A host thread is about to go through this many bytes. Only the made-up clock has to be told.
void gpu_clock_count_host_work(double bytes);

static inline double gpu_seconds_since(int64_t start) {
    return (double)(gpu_clock_now() - start) / 1e9;
}

// The simulator needs far more than a second to simulate one, so its limits on time are shorter.
static inline double gpu_time_limit(double seconds) {
    return gpu_is_simulated ? seconds / 100 : seconds;
}
