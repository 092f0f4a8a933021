// An existing program with data in pageable memory. Only its two cudaMemcpy calls have changed.
#include <memstrat/runtime.h>

#include <cstdio>
#include <vector>

__global__ static void twice(int *values, size_t count) {
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count) {
        values[i] *= 2;
    }
}

int main() {
    const size_t count = size_t{1} << 24;
    const size_t bytes = count * sizeof(int);
    std::vector<int> values(count);
    for (size_t i = 0; i < count; i++) {
        values[i] = static_cast<int>(i);
    }

    int *device = nullptr;
    bool ok = cudaMalloc(&device, bytes) == cudaSuccess &&
              memstrat_upload(device, values.data(), bytes, nullptr) == MEMSTRAT_SUCCESS;
    if (ok) {
        twice<<<(count + 255) / 256, 256>>>(device, count);
        ok = cudaPeekAtLastError() == cudaSuccess &&
             memstrat_download(values.data(), device, bytes, nullptr) == MEMSTRAT_SUCCESS;
    }
    for (size_t i = 0; ok && i < count; i++) {
        ok = values[i] == static_cast<int>(2 * i);
    }
    if (cudaFree(device) != cudaSuccess || !ok) {
        printf("failed (CUDA: %s) %s\n", cudaGetErrorString(cudaGetLastError()),
               memstrat_last_error());
        return 1;
    }
    puts("verified");
}
