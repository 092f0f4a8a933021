// Lesson 3, overlap. Pinned arrays are cut into chunks, which take turns on several streams. So one
// chunk goes up while the one before it is computed and the one before that comes down.
//
//     nvcc streams.cu -o streams && ./streams [LENGTH]
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

constexpr size_t DEFAULT_LENGTH = 1 << 26;
constexpr int RUNS = 7;
constexpr size_t CHUNKS = 20;
constexpr size_t STREAMS = 3;
constexpr bool TAPERED = true; // Makes the last chunks small, as nothing hides the last download.
constexpr bool COPY_BY_KERNEL = false;  // Up to some megabytes, a kernel beats the copy engines.
constexpr size_t PIECE_BYTES = 1 << 30; // On some hosts, small downloads slow the upload less.

#define CHECK(call)                                                                                \
    if (cudaError_t code = (call); code != cudaSuccess) {                                          \
        return fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(code)), 1;                    \
    }

// YOUR KERNEL GOES HERE. Keep the promises to memstrat only if they hold for it too.
#ifdef __CUDA_ARCH__
#pragma memstrat kernel add
#pragma memstrat elementwise // Element i of c depends only on element i of a and b.
#pragma memstrat out c       // All of c is written, and none of it is read.
#endif
__global__ void add(const float *a, const float *b, float *c, size_t n) {
    size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    if (i < n) {
        c[i] = a[i] + b[i];
    }
}

__global__ void copy_floats(float *to, const float *from, size_t n) {
    size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    if (i < n) {
        to[i] = from[i];
    }
}

cudaError_t copy(float *to, const float *from, size_t n, cudaMemcpyKind kind, cudaStream_t stream) {
    if (!COPY_BY_KERNEL) {
        return cudaMemcpyAsync(to, from, n * sizeof(float), kind, stream);
    }
    copy_floats<<<(n + 255) / 256, 256, 0, stream>>>(to, from, n);
    return cudaGetLastError();
}

size_t chunk_start(size_t chunk, size_t n) {
    double left = 1 - double(chunk) / CHUNKS;
    return chunk == CHUNKS ? n : size_t(double(n) * (1 - (TAPERED ? left * left : left))) / 64 * 64;
}

int main(int argc, char **argv) {
    char *end = nullptr;
    size_t n = argc > 1 ? strtoull(argv[1], &end, 10) : DEFAULT_LENGTH;
    if (n == 0 || n > (size_t{1} << 38) || (end && *end)) {
        return fprintf(stderr, "The length must be a whole number from 1 to 2^38.\n"), 2;
    }
    size_t bytes = n * sizeof(float);
    float *a, *b, *c;
    CHECK(cudaHostAlloc(&a, bytes, cudaHostAllocMapped));
    CHECK(cudaHostAlloc(&b, bytes, cudaHostAllocMapped));
    CHECK(cudaHostAlloc(&c, bytes, cudaHostAllocMapped));
    float *gpu_a, *gpu_b, *gpu_c;
    CHECK(cudaMalloc(&gpu_a, bytes));
    CHECK(cudaMalloc(&gpu_b, bytes));
    CHECK(cudaMalloc(&gpu_c, bytes));
    cudaStream_t streams[STREAMS];
    for (cudaStream_t &stream : streams) {
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    }

    double ms[RUNS];
    for (int run = 0; run < RUNS; run++) {
        for (size_t i = 0; i < n; i++) {
            a[i] = float(i % 1009), b[i] = float(run), c[i] = -1;
        }
        auto start = std::chrono::steady_clock::now();
        for (size_t chunk = 0; chunk < CHUNKS; chunk++) {
            size_t at = chunk_start(chunk, n), count = chunk_start(chunk + 1, n) - at;
            cudaStream_t stream = streams[chunk % STREAMS];
            if (count == 0) {
                continue;
            }
            CHECK(copy(gpu_a + at, a + at, count, cudaMemcpyHostToDevice, stream));
            CHECK(copy(gpu_b + at, b + at, count, cudaMemcpyHostToDevice, stream));
            add<<<(count + 255) / 256, 256, 0, stream>>>(gpu_a + at, gpu_b + at, gpu_c + at, count);
            CHECK(cudaGetLastError());
            for (size_t i = at, piece = PIECE_BYTES / sizeof(float); i < at + count; i += piece) {
                size_t length = std::min(piece, at + count - i);
                CHECK(copy(c + i, gpu_c + i, length, cudaMemcpyDeviceToHost, stream));
            }
        }
        CHECK(cudaDeviceSynchronize());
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
    CHECK(cudaFree(gpu_a));
    CHECK(cudaFree(gpu_b));
    CHECK(cudaFree(gpu_c));
    CHECK(cudaFreeHost(a));
    CHECK(cudaFreeHost(b));
    CHECK(cudaFreeHost(c));
}
