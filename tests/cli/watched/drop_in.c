// A program to profile that uses the drop-in copies on the simulator. The linker sends their calls
// of cudaMemcpyAsync here, so that the simulated CUPTI hears of each chunk.
#include "driver.h"

#include <cuda_runtime_api.h>
#include <memstrat/runtime.h>
#include <stdlib.h>

__typeof__(cudaMemcpyAsync) simulated_copy __asm__("__real_cudaMemcpyAsync");
__typeof__(cudaMemcpyAsync) told_copy __asm__("__wrap_cudaMemcpyAsync");

cudaError_t told_copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                      cudaStream_t stream) {
    bool up = kind == cudaMemcpyHostToDevice;
    driver_tell("cuMemcpyAsync",
                (uint64_t[]){(uintptr_t)to, (uintptr_t)from, bytes, (uintptr_t)stream},
                &(AbiCopy){.direction = up ? ABI_COPY_TO_DEVICE : ABI_COPY_TO_HOST,
                           .source = ABI_PINNED,
                           .destination = ABI_PINNED,
                           .bytes = bytes});
    return simulated_copy(to, from, bytes, kind, stream);
}

int main(void) {
    const size_t bytes = 32 * MIB; // Enough that worker threads would send chunks.
    driver_start();
    void *device = NULL;
    char *host = calloc(1, bytes);
    bool failed = !host || cudaMalloc(&device, bytes) != cudaSuccess;
    for (size_t i = 0; !failed && i < 3; i++) {
        failed |= memstrat_upload(device, host, bytes, NULL) != MEMSTRAT_SUCCESS;   // up
        failed |= memstrat_download(host, device, bytes, NULL) != MEMSTRAT_SUCCESS; // down
    }
    memstrat_release_staging();
    free(host);
    return cudaFree(device) != cudaSuccess || failed;
}
