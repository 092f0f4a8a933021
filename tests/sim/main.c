// memstrat-sim: the same program, on the simulator.
#include "cli/commands.h"
#include "sim/sim.h"
#include "workloads/workloads.h"

#include <stdio.h>

int main(int argc, char **argv) {
    int status = run_command_line(builtin_pipelines[0], builtin_pipelines, argc, argv);
    SimCounters counters = sim_counters();
    if (counters.violations > 0 || counters.live_objects > 0) {
        fprintf(stderr, "SIMULATED: %zu broken rules and %zu leaked objects\n", counters.violations,
                counters.live_objects);
        return MEMSTRAT_EXIT_FAILED;
    }
    return status;
}
