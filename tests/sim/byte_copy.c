// The one kernel of the simulator for CuPy. Unlike a copy, it reaches managed and mapped memory
// too.
#include "sim/sim.h"

#include <cuda_runtime_api.h>
#include <string.h>

static void copy_bytes(const memstrat_range *range) {
    const void *from = sim_reach(range->inputs[0], range->count, false);
    void *to = sim_reach(range->outputs[0], range->count, true);
    if (from && to) {
        memmove(to, from, range->count);
    }
}

int sim_launch_copy(void *to, const void *from, size_t bytes, struct CUstream_st *stream) {
    memstrat_range range = {.inputs = {(void *)from}, .outputs = {to}, .count = bytes};
    (void)cudaGetLastError(); // CuPy has a runtime of its own, so it never sees a stale error.
    return sim_launch(copy_bytes, &range, stream);
}
