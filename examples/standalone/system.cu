// The kernel works on pageable memory itself. That needs Linux HMM, or a machine such as Grace
// Hopper.
//
//     nvcc system.cu -o system && ./system [LENGTH]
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

int main(int argc, char **argv) {
    char *end = nullptr;
    size_t n = argc > 1 ? strtoull(argv[1], &end, 10) : DEFAULT_LENGTH;
    if (n == 0 || n > (size_t{1} << 38) || (end && *end)) {
        return fprintf(stderr, "The length must be a whole number from 1 to 2^38.\n"), 2;
    }
    size_t bytes = n * sizeof(float);
    int reaches_malloc = 0;
    CHECK(cudaDeviceGetAttribute(&reaches_malloc, cudaDevAttrPageableMemoryAccess, 0));
    if (!reaches_malloc) {
        return fprintf(stderr, "This GPU cannot reach pageable memory.\n"), 3;
    }
    auto *a = (float *)malloc(bytes), *b = (float *)malloc(bytes), *c = (float *)malloc(bytes);
    CHECK(a && b && c ? cudaSuccess : cudaErrorMemoryAllocation);

    double ms[RUNS];
    for (int run = 0; run < RUNS; run++) {
        for (size_t i = 0; i < n; i++) {
            a[i] = float(i % 1009), b[i] = float(run), c[i] = -1;
        }
        auto start = std::chrono::steady_clock::now();
        add<<<(n + 255) / 256, 256>>>(a, b, c, n);
        CHECK(cudaGetLastError());
        CHECK(cudaDeviceSynchronize());
        for (size_t i = 0; i < n;
             i += 1024) { // The results come back only when the host reads them.
            (void)((volatile float *)c)[i];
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

    free(a), free(b), free(c);
}
