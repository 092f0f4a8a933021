#include "workloads/vector_add/formula.h"
#include "workloads/workloads.h"

#include <algorithm>
#include <climits>

namespace {

constexpr unsigned default_block = 256;

struct Task {
    const float *a;
    const float *b;
    float *c;
    size_t first; // Where a[0] lies in the whole vector, which decides whether it is touched.
    size_t count;
    size_t head;  // Elements before the first 16-byte boundary.
    size_t quads; // Groups of four after those.
    unsigned work;
    uint32_t threshold;
};

__device__ void add_one(const Task &task, size_t i) {
    float x = 0;
    if (is_touched(task.first + i, task.threshold)) {
        float b = task.b[i];
        x = task.a[i] + b;
        for (unsigned step = 0; step < task.work; step++) {
            x = fmaf(x, WORK_FACTOR, b);
        }
    }
    task.c[i] = x;
}

template <bool plain> __device__ void add_four(const Task &task, size_t i) {
    bool touched = plain || is_touched(task.first + i, task.threshold);
    if (!plain && touched != is_touched(task.first + i + 3, task.threshold)) {
        for (size_t k = 0; k < 4; k++) {
            add_one(task, i + k);
        }
        return;
    }
    float4 x = {};
    if (touched) {
        float4 a = *reinterpret_cast<const float4 *>(task.a + i);
        float4 b = *reinterpret_cast<const float4 *>(task.b + i);
        x = {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
#pragma unroll 16
        for (unsigned steps = plain ? 0 : task.work; steps > 0; steps--) {
            x = {fmaf(x.x, WORK_FACTOR, b.x), fmaf(x.y, WORK_FACTOR, b.y),
                 fmaf(x.z, WORK_FACTOR, b.z), fmaf(x.w, WORK_FACTOR, b.w)};
        }
    }
    __stcs(reinterpret_cast<float4 *>(task.c + i), x); // Written once: first to leave the cache.
}

// `plain` leaves out --work and --touch, so that the plain sum pays nothing for them.
template <bool plain> __global__ void vector_add(const Task task) {
    size_t thread = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    size_t threads = size_t{gridDim.x} * blockDim.x;
#pragma unroll 1
    for (size_t quad = thread; quad < task.quads; quad += threads) {
        add_four<plain>(task, task.head + 4 * quad);
    }
#pragma unroll 1
    for (size_t i = thread; i < task.count - 4 * task.quads; i += threads) {
        add_one(task, i < task.head ? i : i + 4 * task.quads);
    }
}

size_t floats_to_boundary(const void *pointer) {
    return -reinterpret_cast<uintptr_t>(pointer) % sizeof(float4) / sizeof(float);
}

} // namespace

int vector_add_launch(const memstrat_range *range, cudaStream_t stream) {
    Task task = {};
    task.a = static_cast<const float *>(range->inputs[0]);
    task.b = static_cast<const float *>(range->inputs[1]);
    task.c = static_cast<float *>(range->outputs[0]);
    task.first = range->first;
    task.count = range->count;
    task.work = range->work;
    task.threshold = touch_threshold(range->touch);

    // Arrays that reach a boundary at different elements go one float at a time.
    size_t head = floats_to_boundary(task.a);
    bool in_step = head == floats_to_boundary(task.b) && head == floats_to_boundary(task.c);
    task.head = in_step ? std::min(head, task.count) : task.count;
    task.quads = (task.count - task.head) / 4;

    unsigned block = range->block != 0 ? range->block : default_block;
    size_t threads = std::max(task.quads, task.count - 4 * task.quads);
    auto grid =
        static_cast<unsigned>(std::clamp<size_t>((threads + block - 1) / block, 1, INT_MAX));
    if (task.work == 0 && task.threshold == UINT32_MAX) {
        vector_add<true><<<grid, block, 0, stream>>>(task);
    } else {
        vector_add<false><<<grid, block, 0, stream>>>(task);
    }
    return cudaGetLastError();
}
