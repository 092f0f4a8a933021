#include "workloads/shapes/formulas.h"
#include "workloads/workloads.h"

#include <algorithm>

namespace {

constexpr unsigned warp = 32;

__device__ size_t thread_index() {
    return size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

__device__ size_t thread_count() {
    return size_t{gridDim.x} * blockDim.x;
}

__global__ void saxpy(const float *x, float *y, size_t count) {
    for (size_t i = thread_index(); i < count; i += thread_count()) {
        y[i] = saxpy_of(x[i], y[i]);
    }
}

__global__ void blur(const float *in, float *out, size_t rows, size_t before, size_t after) {
    for (size_t i = thread_index(); i < rows * BLUR_WIDTH; i += thread_count()) {
        size_t row = i / BLUR_WIDTH;
        auto x = static_cast<ptrdiff_t>(i % BLUR_WIDTH);
        float sum = 0;
        for (ptrdiff_t dx = -BLUR_RADIUS; dx <= BLUR_RADIUS; dx++) {
            const float *centre = in + row * BLUR_WIDTH + clamped(x + dx, 0, BLUR_WIDTH - 1);
            float column = 0;
            for (ptrdiff_t dy = -BLUR_RADIUS; dy <= BLUR_RADIUS; dy++) {
                column += centre[blur_row(dy, before + row, after + rows - 1 - row)];
            }
            sum += column;
        }
        out[i] = sum * BLUR_SCALE;
    }
}

__global__ void dot(const float *a, const float *b, double *total, size_t count) {
    double sum = 0;
    for (size_t i = thread_index(); i < count; i += thread_count()) {
        sum += static_cast<double>(a[i]) * b[i];
    }
    for (unsigned distance = warp / 2; distance > 0; distance /= 2) {
        sum += __shfl_down_sync(~0U, sum, distance);
    }
    if (threadIdx.x % warp == 0) {
        atomicAdd(total, sum);
    }
}

__global__ void lookup(const uint32_t *keys, const float *table, float *out, size_t count) {
    for (size_t i = thread_index(); i < count; i += thread_count()) {
        out[i] = table[keys[i] % LOOKUP_ENTRIES];
    }
}

__global__ void relax(const float *f, float *u, size_t count) {
    for (size_t i = thread_index(); i < count; i += thread_count()) {
        u[i] = solver_step(f[i], u[i]);
    }
}

constexpr unsigned block = 256;

unsigned grid_for(size_t threads, size_t most = size_t{1} << 30) {
    return static_cast<unsigned>(std::min((threads + block - 1) / block, most));
}

const float *input(const memstrat_range *range, size_t index) {
    return static_cast<const float *>(range->inputs[index]);
}

float *output(const memstrat_range *range) {
    return static_cast<float *>(range->outputs[0]);
}

} // namespace

int saxpy_launch(const memstrat_range *range, cudaStream_t stream) {
    saxpy<<<grid_for(range->count), block, 0, stream>>>(input(range, 0), output(range),
                                                        range->count);
    return cudaGetLastError();
}

int blur_launch(const memstrat_range *range, cudaStream_t stream) {
    blur<<<grid_for(range->count * BLUR_WIDTH), block, 0, stream>>>(
        input(range, 0), output(range), range->count, range->before, range->after);
    return cudaGetLastError();
}

int dot_launch(const memstrat_range *range, cudaStream_t stream) {
    auto *total = static_cast<double *>(range->outputs[0]);
    // Few enough warps that their atomic additions do not queue.
    dot<<<grid_for(range->count / 16 + 1, 1024), block, 0, stream>>>(
        input(range, 0), input(range, 1), total, range->count);
    return cudaGetLastError();
}

int lookup_launch(const memstrat_range *range, cudaStream_t stream) {
    const auto *keys = static_cast<const uint32_t *>(range->inputs[0]);
    lookup<<<grid_for(range->count), block, 0, stream>>>(keys, input(range, 1), output(range),
                                                         range->count);
    return cudaGetLastError();
}

int solver_launch(const memstrat_range *range, cudaStream_t stream) {
    relax<<<grid_for(range->count), block, 0, stream>>>(input(range, 0), output(range),
                                                        range->count);
    return cudaGetLastError();
}
