#include "gpu.h"

#include "sim/sim.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

bool gpu_is_there(void) {
    return true;
}

void *gpu_allocate(size_t bytes) {
    void *memory = NULL;
    return cudaMalloc(&memory, bytes) == cudaSuccess ? memory : NULL;
}

void gpu_free(void *memory) {
    if (cudaFree(memory) != cudaSuccess) {
        abort();
    }
}

int gpu_launch(SimKernel kernel, const memstrat_range *range, struct CUstream_st *stream) {
    return sim_launch(kernel, range, stream);
}

void *gpu_bytes(const void *pointer, size_t bytes, bool writing) {
    return sim_reach(pointer, bytes, writing);
}

bool gpu_was_treated_well(void) {
    SimCounters counters = sim_counters();
    return counters.violations == 0 && counters.live_objects == 0;
}
