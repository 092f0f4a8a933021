// Lesson 2, unified memory. The host and the GPU share one pointer to each array, and the driver
// moves the pages when it is told to. Windows and WSL cannot prefetch: see managed_on_demand.cu.
//
//     nvcc managed.cu -o managed && ./managed [LENGTH]
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

constexpr size_t DEFAULT_LENGTH = 1 << 26;
constexpr int RUNS = 7;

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
    size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    if (i < n) {
        c[i] = a[i] + b[i];
    }
}

// Starts moving pages to GPU 0 or to the host. CUDA 13 changed how the place is named.
cudaError_t prefetch(const float *data, size_t bytes, bool to_gpu, cudaStream_t stream) {
#if CUDART_VERSION >= 13000
    cudaMemLocation place = {to_gpu ? cudaMemLocationTypeDevice : cudaMemLocationTypeHost, 0};
    return cudaMemPrefetchAsync(data, bytes, place, 0, stream);
#else
    return cudaMemPrefetchAsync(data, bytes, to_gpu ? 0 : cudaCpuDeviceId, stream);
#endif
}

// Gives an output its pages on the GPU. CUDA 13 can discard what they held, which spares the
// upload. A discard empties whole pages, and those at the ends may hold other arrays too.
cudaError_t make_room(float *data, size_t bytes, cudaStream_t stream) {
#if CUDART_VERSION >= 13000
    constexpr size_t PAGE = 1 << 16; // The largest of any host.
    size_t head = std::min(bytes, -size_t(data) % PAGE), inner = (bytes - head) / PAGE * PAGE;
    void *pages = (char *)data + head;
    size_t first = 0;
    cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0};
    if (inner > 0) {
        cudaError_t code =
            cudaMemDiscardAndPrefetchBatchAsync(&pages, &inner, 1, &gpu, &first, 1, 0, stream);
        if (code != cudaSuccess || inner == bytes) {
            return code;
        }
    }
#endif
    return prefetch(data, bytes, true, stream); // Pages that are there already stay.
}

int main(int argc, char **argv) {
    char *end = nullptr;
    size_t n = argc > 1 ? strtoull(argv[1], &end, 10) : DEFAULT_LENGTH;
    if (n == 0 || n > (size_t{1} << 38) || (end && *end)) {
        return fprintf(stderr, "The length must be a whole number from 1 to 2^38.\n"), 2;
    }
    size_t bytes = n * sizeof(float);
    float *a, *b, *c;
    CHECK(cudaMallocManaged(&a, bytes));
    CHECK(cudaMallocManaged(&b, bytes));
    CHECK(cudaMallocManaged(&c, bytes));
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

    double ms[RUNS];
    for (int run = 0; run < RUNS; run++) {
        for (size_t i = 0; i < n; i++) {
            a[i] = float(i % 1009), b[i] = float(run), c[i] = -1;
        }
        auto start = std::chrono::steady_clock::now();
        CHECK(prefetch(a, bytes, true, stream));
        CHECK(prefetch(b, bytes, true, stream));
        CHECK(make_room(c, bytes, stream));
        add<<<(n + 255) / 256, 256, 0, stream>>>(a, b, c, n);
        CHECK(cudaGetLastError());
        CHECK(prefetch(c, bytes, false, stream));
        CHECK(cudaStreamSynchronize(stream));
        std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        ms[run] = time.count();
        for (size_t i = 0; i < n; i++) {
            if (c[i] != float(i % 1009) + float(run)) { // A bad discard would change a and b too.
                return fprintf(stderr, "Element %zu is wrong.\n", i), 1;
            }
        }
    }
    std::sort(ms, ms + RUNS);
    printf("%zu elements verified; median %.3f ms\n", n, ms[RUNS / 2]);

    CHECK(cudaStreamDestroy(stream));
    CHECK(cudaFree(a));
    CHECK(cudaFree(b));
    CHECK(cudaFree(c));
}
