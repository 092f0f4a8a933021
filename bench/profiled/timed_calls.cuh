// Given to nvcc with -include, this times a standalone program without a change to its source. The
// programs print a median, which leaves out the set-up. This adds up all their copies and their
// pinning, and prints the sum at exit. With -DDROP_IN, memstrat makes the copies.
#pragma once

#include <cuda_runtime.h>
#include <memstrat/runtime.h>

#include <chrono>
#include <cstdio>

class TimedCall {
    struct Total {
        cudaError_t started = cudaFree(nullptr); // Starting CUDA is no part of the first call.
        std::chrono::duration<double> time{};
        ~Total() {
            if (started == cudaSuccess) {
                printf("{\"seconds\": %.6f}\n", time.count());
            }
        }
    };
    static Total &the_total() {
        static Total total;
        return total;
    }
    Total &total = the_total();
    std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();

  public:
    ~TimedCall() {
        total.time += std::chrono::steady_clock::now() - start;
    }
};

#ifdef DROP_IN
inline cudaError_t drop_in_copy(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
    auto copy = kind == cudaMemcpyHostToDevice ? memstrat_upload : memstrat_download;
    return copy(to, from, bytes, nullptr) == MEMSTRAT_SUCCESS ? cudaSuccess : cudaErrorUnknown;
}
#define cudaMemcpy(...) (TimedCall(), drop_in_copy(__VA_ARGS__))
#else
#define cudaMemcpy(...) (TimedCall(), cudaMemcpy(__VA_ARGS__))
#endif
#define cudaHostAlloc(...) (TimedCall(), cudaHostAlloc(__VA_ARGS__))
#define cudaFreeHost(...) (TimedCall(), cudaFreeHost(__VA_ARGS__))
