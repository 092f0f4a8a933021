// Staging: the arrays stay in pageable memory, and host threads pass them through small pinned
// slots. Together they fill one slot and empty another while the GPU works on the rest.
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
constexpr size_t STREAMS = 3;         // Each has a slot in device memory.
constexpr size_t SLOTS = 2 * STREAMS; // In pinned memory, so that the threads can work ahead.
constexpr size_t SLOT_BYTES = size_t{9} * 1024 * 1024; // A slot holds a chunk of a, b and c.
constexpr size_t PIECE_BYTES = SLOT_BYTES; // Pauses between downloads let the uploads through.
constexpr bool WORK_IN_SLOT = false; // The kernel reads and writes the pinned slot, with no copies.
constexpr size_t CHUNK = SLOT_BYTES / 3 / sizeof(float), PIECE = PIECE_BYTES / sizeof(float);
constexpr size_t SHARE = 1 << 14, SHARES = (CHUNK + SHARE - 1) / SHARE; // A thread copies one.

#define CHECK(call)                                                                                \
    if (cudaError_t code = (call); code != cudaSuccess) {                                          \
        return fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(code)), 1;                    \
    }

// YOUR KERNEL GOES HERE. Keep the promises to memstrat only if they hold for it too.
#ifdef __CUDA_ARCH__
#pragma memstrat elementwise // Element i of c depends only on element i of a and b.
#pragma memstrat out c       // All of c is written, and none of it is read.
#endif
__global__ void add(const float *a, const float *b, float *c, size_t n) {
    if (size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x; i < n) {
        c[i] = a[i] + b[i];
    }
}

float *pinned, *device;
cudaStream_t streams[STREAMS];
cudaEvent_t done[SLOTS];
std::atomic<size_t> taken, filled[SLOTS], returned; // The first two count shares, the last chunks.

void wait_for(const std::atomic<size_t> &count, size_t least) {
    while (count < least) {
        std::this_thread::yield();
    }
}

// Each thread takes the next share of a slot: it moves the old results out, and new inputs in.
void copy(const float *a, const float *b, float *c, size_t n) {
    for (size_t task, chunk; (chunk = (task = taken++) / SHARES) * CHUNK < n + SLOTS * CHUNK;) {
        size_t begin = task % SHARES * SHARE, share = std::min(SHARE, CHUNK - begin);
        float *mine = pinned + 3 * CHUNK * (chunk % SLOTS) + begin;
        if (size_t at = std::min(n, (chunk - SLOTS) * CHUNK + begin); chunk >= SLOTS) {
            wait_for(returned, chunk - SLOTS + 1);
            memcpy(c + at, mine + 2 * CHUNK, std::min(share, n - at) * sizeof(float));
        }
        size_t at = std::min(n, chunk * CHUNK + begin);
        memcpy(mine, a + at, std::min(share, n - at) * sizeof(float));
        memcpy(mine + CHUNK, b + at, std::min(share, n - at) * sizeof(float));
        filled[chunk % SLOTS]++;
    }
}

// Sends each chunk once it is filled, and announces the earlier ones as they come back.
int direct(size_t n) {
    for (size_t chunk = 0; returned * CHUNK < n; chunk++) {
        cudaStream_t stream = streams[chunk % STREAMS];
        float *slot = pinned + 3 * CHUNK * (chunk % SLOTS);
        float *abc = WORK_IN_SLOT ? slot : device + 3 * CHUNK * (chunk % STREAMS);
        if (size_t count = std::min(CHUNK, n - chunk * CHUNK); chunk * CHUNK < n) {
            wait_for(filled[chunk % SLOTS], (chunk / SLOTS + 1) * SHARES);
            if (size_t bytes = (CHUNK + count) * sizeof(float); !WORK_IN_SLOT) {
                CHECK(cudaMemcpyAsync(abc, slot, bytes, cudaMemcpyHostToDevice, stream));
            }
            add<<<(count + 255) / 256, 256, 0, stream>>>(abc, abc + CHUNK, abc + 2 * CHUNK, count);
            CHECK(cudaGetLastError());
            for (size_t at = 2 * CHUNK; !WORK_IN_SLOT && at < 2 * CHUNK + count; at += PIECE) {
                size_t bytes = std::min(PIECE, 2 * CHUNK + count - at) * sizeof(float);
                CHECK(cudaMemcpyAsync(slot + at, abc + at, bytes, cudaMemcpyDeviceToHost, stream));
            }
            CHECK(cudaEventRecord(done[chunk % SLOTS], stream));
        }
        if (chunk >= STREAMS) {
            CHECK(cudaEventSynchronize(done[returned % SLOTS]));
            returned++;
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
    CHECK(cudaHostAlloc(&pinned, SLOTS * SLOT_BYTES, cudaHostAllocMapped));
    CHECK(cudaMalloc(&device, STREAMS * SLOT_BYTES));
    for (size_t s = 0; s < STREAMS; s++) {
        CHECK(cudaStreamCreateWithFlags(&streams[s], cudaStreamNonBlocking));
        CHECK(cudaEventCreateWithFlags(&done[s], cudaEventDisableTiming));
        CHECK(cudaEventCreateWithFlags(&done[s + STREAMS], cudaEventDisableTiming));
    }
    double ms[RUNS];
    constexpr size_t COPIERS = std::max<size_t>(1, THREADS - 1); // This thread directs the GPU.
    for (int run = 0; run < RUNS; run++) {
        // A real program keeps its threads. These write the inputs, and so are awake for the run.
        std::atomic<size_t> ready{0}, finished{0};
        std::fill(filled, filled + SLOTS, taken = returned = 0);
        std::thread copiers[COPIERS];
        for (size_t t = 0; t < COPIERS; t++) {
            copiers[t] = std::thread([&, t] {
                for (size_t i = n * t / COPIERS; i < n * (t + 1) / COPIERS; i++) {
                    a[i] = float(i % 1009), b[i] = float(run), c[i] = -1;
                }
                ready++, wait_for(ready, COPIERS + 1), copy(a, b, c, n), finished++;
            });
        }
        wait_for(ready, COPIERS);
        auto start = std::chrono::steady_clock::now();
        ready++;
        int failed = direct(n);
        returned = SIZE_MAX; // After a failure too, the copiers must come to their end.
        wait_for(finished, COPIERS);
        ms[run] = (std::chrono::steady_clock::now() - start) / std::chrono::duration<double>(1e-3);
        std::for_each(copiers, copiers + COPIERS, [](std::thread &copier) { copier.join(); });
        CHECK(failed ? cudaErrorUnknown : cudaSuccess);
        for (size_t i = 0; i < n; i++) {
            if (c[i] != a[i] + b[i]) {
                return fprintf(stderr, "Element %zu is wrong.\n", i), 1;
            }
        }
    }
    std::sort(ms, ms + RUNS);
    printf("%zu elements verified; median %.3f ms\n", n, ms[RUNS / 2]);
    for (size_t s = 0; s < STREAMS; s++) {
        CHECK(cudaStreamDestroy(streams[s]));
        CHECK(cudaEventDestroy(done[s]));
        CHECK(cudaEventDestroy(done[s + STREAMS]));
    }
    CHECK(cudaFree(device));
    CHECK(cudaFreeHost(pinned));
    free(a), free(b), free(c);
}
