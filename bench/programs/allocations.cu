// A solver that allocates its scratch space anew in every step.
#include "timed_fixes.cuh"

constexpr size_t LENGTH = 1 << 22;
constexpr int STEPS = 500;
constexpr int SWEEPS = 16;

static float *total;

__global__ void sweep(float *scratch, float *sum, int number) {
    size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    scratch[i] = number == 0 ? 1 : scratch[i] + 1;
    if (i == 0) {
        *sum += scratch[0];
    }
}

static void solve(float *scratch) {
    for (int number = 0; number < SWEEPS; number++) {
        sweep<<<LENGTH / 256, 256>>>(scratch, total, number);
    }
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
}

static double plain() {
    check(cudaMemset(total, 0, sizeof(float)));
    for (int step = 0; step < STEPS; step++) {
        float *scratch = nullptr;
        check(cudaMalloc(&scratch, LENGTH * sizeof(float))); // The costly line.
        solve(scratch);
        check(cudaFree(scratch));
    }
    return read_float(total);
}

static double hoisted() {
    check(cudaMemset(total, 0, sizeof(float)));
    float *scratch = nullptr;
    check(cudaMalloc(&scratch, LENGTH * sizeof(float)));
    for (int step = 0; step < STEPS; step++) {
        solve(scratch);
    }
    check(cudaFree(scratch));
    return read_float(total);
}

static void prepare() {
    check(cudaMalloc(&total, sizeof(float)));
    hoisted();
}

int main() {
    return time_fixes(prepare, {{"none", plain}, {"hoist", hoisted}});
}
