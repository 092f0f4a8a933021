// An existing program that keeps its data in pageable memory. Its cudaMalloc and cudaMemcpy calls
// have given way to a plan; the kernel and the buffers are as they were.
#include <memstrat/runtime.h>

#include <cstdio>
#include <cstdlib>

__global__ static void square(const float *x, float *y, size_t count) {
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count) {
        y[i] = x[i] * x[i];
    }
}

static int launch(const memstrat_range *range, cudaStream_t stream) {
    square<<<(range->count + 255) / 256, 256, 0, stream>>>(
        static_cast<const float *>(range->inputs[0]), static_cast<float *>(range->outputs[0]),
        range->count);
    return cudaGetLastError();
}

int main() {
    const size_t count = size_t{1} << 26;
    auto *x = static_cast<float *>(malloc(count * sizeof(float)));
    auto *y = static_cast<float *>(malloc(count * sizeof(float)));
    const void *inputs[] = {x};
    void *outputs[] = {y};

    memstrat_pipeline pipeline = MEMSTRAT_PIPELINE_INIT;
    pipeline.input_sizes[0] = pipeline.output_sizes[0] = sizeof(float);
    pipeline.launch = launch;
    memstrat_plan_options options = MEMSTRAT_PLAN_OPTIONS_INIT;
    options.elements = count;
    memstrat_plan *plan = nullptr;
    bool ok = x != nullptr && y != nullptr &&
              memstrat_plan_create(&pipeline, &options, &plan) == MEMSTRAT_SUCCESS;

    for (size_t round = 0; ok && round < 3; round++) {
        for (size_t i = 0; i < count; i++) {
            x[i] = static_cast<float>(i % 1000 + round);
        }
        ok = memstrat_plan_execute(plan, inputs, outputs, count) == MEMSTRAT_SUCCESS;
        for (size_t i = 0; ok && i < count; i++) {
            ok = y[i] == x[i] * x[i];
        }
    }
    printf("%s: %s\n", ok ? "verified" : "failed",
           ok ? memstrat_plan_tuning(plan) : memstrat_last_error());
    memstrat_plan_destroy(plan);
    free(x);
    free(y);
    return ok ? 0 : 1;
}
