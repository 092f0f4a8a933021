#include "workloads/workloads.h"

#include "workloads/vector_add/host_loops.h"

const memstrat_pipeline *const builtin_pipelines[] = {&vector_add_pipeline,
                                                      &saxpy_pipeline,
                                                      &blur_pipeline,
                                                      &dot_pipeline,
                                                      &lookup_pipeline,
                                                      &solver_pipeline,
                                                      NULL};

void random_floats(float *values, size_t first, size_t count, uint64_t seed, size_t array) {
    const size_t period = (size_t)1 << 32; // The loop counts in 32 bits, which vectorises well.
    for (size_t done = 0, length = 0; values && done < count; done += length) {
        size_t position = first + done;
        length = period - position % period;
        length = length < count - done ? length : count - done;
        uint64_t key = (seed + 2 * (position / period) + array) * 0xD1342543DE82EF95U;
        host_loops()->fill(values + done, length, (uint32_t)position, (uint32_t)(key >> 32));
    }
}
