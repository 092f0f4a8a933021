// memstrat-sim: the same program, on the stand-in.
#include "sim/sim.h"
#include "vector_add/vector_add.h"

#include <stdio.h>

int main(int argc, char **argv) {
    int status = memstrat_main(&vector_add_pipeline, argc, argv);
    SimCounters counters = sim_counters();
    if (counters.violations > 0 || counters.live_objects > 0) {
        fprintf(stderr, "SIMULATED: %zu broken rules and %zu leaked objects\n", counters.violations,
                counters.live_objects);
        return MEMSTRAT_EXIT_FAILED;
    }
    return status;
}
