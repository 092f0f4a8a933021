// The clock of trials. CUDA calls and waits for queued work move it; the host's own work counts
// only as far as it is announced here, so the machine that runs the tests has no say.
#include "sim/state.h"

#include "platform/gpu_clock.h"

int64_t gpu_clock_now(void) {
    return (int64_t)activity_now_ns();
}

void sim_spend_ns(uint64_t duration_ns) {
    sim_lock();
    sim.host_ns += duration_ns;
    sim_unlock();
}

void gpu_clock_sleep(int64_t duration_ns) {
    sim_spend_ns((uint64_t)duration_ns);
}

void gpu_clock_count_host_work(double bytes) {
    sim_lock();
    sim.host_ns += (uint64_t)(bytes / (double)sim.config.host_rate);
    sim_unlock();
}
