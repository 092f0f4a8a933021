// Staging: the arrays stay in malloc memory, and host threads pass them through small pinned slots.
// Each thread fills one of its two slots while the GPU works on the other.
//
//     nvcc streams_staged.cu -o streams_staged && ./streams_staged [LENGTH]
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

constexpr size_t DEFAULT_LENGTH = 1 << 26;
constexpr int RUNS = 7;
constexpr size_t THREADS = 16;
constexpr size_t SLOT_BYTES = size_t{1536} * 1024;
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

std::atomic<size_t> next_element; // The first that no thread has taken.

// Thread t takes one chunk after another, and collects each two turns after sending it.
int feed(size_t t, const float *a, const float *b, float *c, size_t n, float *pinned, float *device,
         const cudaStream_t *streams) {
    constexpr size_t SIZE = CHUNK * sizeof(float);
    size_t sent[2] = {n, n};
    for (size_t turn = 0; turn == 0 || sent[0] < n || sent[1] < n; turn++) {
        size_t s = 2 * t + turn % 2, &at = sent[turn % 2];
        float *slot = pinned + 3 * CHUNK * s;
        float *data = (WORK_IN_SLOT ? pinned : device) + 3 * CHUNK * s;
        if (at < n) {
            CHECK(cudaStreamSynchronize(streams[s]));
            memcpy(c + at, slot + 2 * CHUNK, std::min(CHUNK, n - at) * sizeof(float));
        }
        at = next_element.fetch_add(CHUNK);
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
        // A real program keeps its threads. These write the inputs, and so are awake for the run.
        std::atomic<size_t> ready{0}, finished{0}, failed{0};
        std::chrono::steady_clock::time_point start, stop;
        std::thread feeders[THREADS];
        next_element = 0;
        for (size_t t = 0; t < THREADS; t++) {
            feeders[t] = std::thread([&, t] {
                for (size_t i = n * t / THREADS; i < n * (t + 1) / THREADS; i++) {
                    a[i] = float(i % 1009), b[i] = float(run), c[i] = -1;
                }
                failed += cudaSetDevice(0) != cudaSuccess;
                if (++ready == THREADS) {
                    start = std::chrono::steady_clock::now(), ready++;
                }
                while (ready <= THREADS) {
                    std::this_thread::yield();
                }
                failed += feed(t, a, b, c, n, pinned, device, streams);
                if (++finished == THREADS) {
                    stop = std::chrono::steady_clock::now();
                }
            });
        }
        for (std::thread &feeder : feeders) {
            feeder.join();
        }
        CHECK(failed ? cudaErrorUnknown : cudaSuccess);
        ms[run] = std::chrono::duration<double, std::milli>(stop - start).count();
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
