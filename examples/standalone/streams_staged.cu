// Staging: the arrays stay in malloc memory, and host threads pass them through small pinned slots.
// Each thread fills one of its two slots while the GPU works on the other.
//
//     nvcc streams_staged.cu -o streams_staged && ./streams_staged [LENGTH]
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <future>

constexpr size_t DEFAULT_LENGTH = 1 << 26;
constexpr int RUNS = 7;
constexpr size_t THREADS = 16;
constexpr size_t SLOT_BYTES = 1536 * 1024;
constexpr bool WORK_IN_SLOT = true; // The kernel reads and writes the pinned slot, with no copies.
constexpr size_t CHUNK = SLOT_BYTES / 3 / sizeof(float); // A slot holds a chunk of a, b and c.

#define CHECK(call)                                                                                \
    if (cudaError_t code = (call); code != cudaSuccess) {                                          \
        return fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(code)), 1;                    \
    }

// YOUR KERNEL GOES HERE.
__global__ void add(const float *a, const float *b, float *c, size_t n) {
    size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    if (i < n) {
        c[i] = a[i] + b[i];
    }
}

// Thread t takes chunks t, t + THREADS and so on. It collects each one two turns after sending it.
int feed(size_t t, const float *a, const float *b, float *c, size_t n, float *pinned, float *device,
         const cudaStream_t *streams) {
    constexpr size_t STEP = THREADS * CHUNK, SIZE = CHUNK * sizeof(float);
    for (size_t at = t * CHUNK, turn = 0; at < n + 2 * STEP; at += STEP, turn++) {
        size_t s = 2 * t + turn % 2;
        float *slot = pinned + 3 * CHUNK * s,
              *data = (WORK_IN_SLOT ? pinned : device) + 3 * CHUNK * s;
        if (size_t done = at - 2 * STEP; turn >= 2) {
            CHECK(cudaStreamSynchronize(streams[s]));
            memcpy(c + done, slot + 2 * CHUNK, std::min(CHUNK, n - done) * sizeof(float));
        }
        if (at >= n) {
            continue;
        }
        size_t count = std::min(CHUNK, n - at);
        memcpy(slot, a + at, count * sizeof(float));
        memcpy(slot + CHUNK, b + at, count * sizeof(float));
        if (!WORK_IN_SLOT) {
            CHECK(cudaMemcpyAsync(data, slot, 2 * SIZE, cudaMemcpyHostToDevice, streams[s]));
        }
        add<<<(count + 255) / 256, 256, 0, streams[s]>>>(data, data + CHUNK, data + 2 * CHUNK,
                                                         count);
        CHECK(cudaGetLastError());
        if (!WORK_IN_SLOT) {
            CHECK(cudaMemcpyAsync(slot + 2 * CHUNK, data + 2 * CHUNK, SIZE, cudaMemcpyDeviceToHost,
                                  streams[s]));
        }
    }
    return 0;
}

int main(int argc, char **argv) {
    char *end = nullptr;
    size_t n = argc > 1 ? strtoull(argv[1], &end, 10) : DEFAULT_LENGTH;
    if (n == 0 || n > (size_t{1} << 38) || (end && *end)) {
        return fprintf(stderr, "The length must be a whole number from 1 to 2^38.\n"), 2;
    }
    size_t bytes = n * sizeof(float);
    auto *a = (float *)malloc(bytes), *b = (float *)malloc(bytes), *c = (float *)malloc(bytes);
    CHECK(a && b && c ? cudaSuccess : cudaErrorMemoryAllocation);
    float *pinned, *device;
    CHECK(cudaHostAlloc(&pinned, 2 * THREADS * SLOT_BYTES, cudaHostAllocMapped));
    CHECK(cudaMalloc(&device, 2 * THREADS * SLOT_BYTES));
    cudaStream_t streams[2 * THREADS];
    for (cudaStream_t &stream : streams) {
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    }

    double ms[RUNS];
    for (int run = 0; run < RUNS; run++) {
        for (size_t i = 0; i < n; i++) {
            a[i] = float(i % 1009), b[i] = float(run), c[i] = -1;
        }
        auto start = std::chrono::steady_clock::now();
        std::future<int> feeders[THREADS];
        for (size_t t = 0; t < THREADS; t++) {
            feeders[t] =
                std::async(std::launch::async, feed, t, a, b, c, n, pinned, device, streams);
        }
        for (std::future<int> &feeder : feeders) {
            CHECK(feeder.get() == 0 ? cudaSuccess : cudaErrorUnknown);
        }
        std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        ms[run] = time.count();
        for (size_t i = 0; i < n; i++) {
            if (c[i] != a[i] + b[i]) {
                return fprintf(stderr, "Element %zu is wrong.\n", i), 1;
            }
        }
    }
    std::sort(ms, ms + RUNS);
    printf("%zu elements verified; median %.3f ms\n", n, ms[RUNS / 2]);

    for (cudaStream_t stream : streams) {
        CHECK(cudaStreamDestroy(stream));
    }
    CHECK(cudaFree(device));
    CHECK(cudaFreeHost(pinned));
    free(a), free(b), free(c);
}
