// The short rows of a padded table go up one at a time.
#include "timed_fixes.cuh"

#include <algorithm>
#include <vector>

constexpr size_t ROWS = 1024, WIDTH = 64, PITCH = 80;
constexpr int STEPS = 100;

static std::vector<float> table(ROWS *PITCH, 1);
static float *rows, *total;

__global__ void add_ends(const float *values, float *sum) {
    *sum += values[0] + values[ROWS * WIDTH - 1];
}

static void compute() {
    add_ends<<<1, 1>>>(rows, total);
    check(cudaGetLastError());
}

static double plain() {
    check(cudaMemset(total, 0, sizeof(float)));
    for (int step = 0; step < STEPS; step++) {
        for (size_t row = 0; row < ROWS; row++) {
            float *to = rows + row * WIDTH;
            float *from = &table[row * PITCH];
            size_t bytes = WIDTH * sizeof(float);
            check(cudaMemcpy(to, from, bytes, cudaMemcpyHostToDevice)); // The costly line.
        }
        compute();
    }
    return read_float(total);
}

static double pinned() {
    check(cudaHostRegister(table.data(), table.size() * sizeof(float), cudaHostRegisterDefault));
    double result = plain();
    check(cudaHostUnregister(table.data()));
    return result;
}

static double joined() {
    check(cudaMemset(total, 0, sizeof(float)));
    std::vector<float> packed(ROWS * WIDTH);
    for (int step = 0; step < STEPS; step++) {
        for (size_t row = 0; row < ROWS; row++) {
            std::copy_n(&table[row * PITCH], WIDTH, &packed[row * WIDTH]);
        }
        size_t bytes = packed.size() * sizeof(float);
        check(cudaMemcpy(rows, packed.data(), bytes, cudaMemcpyHostToDevice));
        compute();
    }
    return read_float(total);
}

static void prepare() {
    check(cudaMalloc(&rows, ROWS * WIDTH * sizeof(float)));
    check(cudaMalloc(&total, sizeof(float)));
    check(cudaMemcpy(rows, table.data(), WIDTH * sizeof(float), cudaMemcpyHostToDevice));
    compute();
}

int main() {
    return time_fixes(prepare, {{"none", plain}, {"pin", pinned}, {"join", joined}});
}
