// Lets a host C++ compiler build CUDA kernels for the simulator, so that their own code is tested.
// launches.cmake rewrites each <<< >>> into a call of sim_kernel.
//
// A block's threads run one after another, from the last to the first. So a thread sees what later
// ones have shuffled or shared, as a reduction needs, but never what earlier ones have. Code that
// waits for other threads gets more from kernel_file_shim.h.
#pragma once

#include "sim/sim.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cuda_runtime.h>
#include <tuple>
#include <type_traits>
#include <vector>

inline uint3 threadIdx;
inline uint3 blockIdx;
inline dim3 blockDim;
inline dim3 gridDim;
inline unsigned sim_shuffles;    // That the running thread has made.
inline size_t sim_multiply_adds; // They make a kernel's made-up time grow with its work.

#define fmaf(a, b, c) (sim_multiply_adds++, std::fma(float(a), float(b), float(c)))

inline unsigned sim_thread_number() {
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

// Calls `body` with threadIdx set to each of the block's threads.
template <typename Body> void sim_each_thread(Body body) {
    for (threadIdx.z = blockDim.z; threadIdx.z-- > 0;) {
        for (threadIdx.y = blockDim.y; threadIdx.y-- > 0;) {
            for (threadIdx.x = blockDim.x; threadIdx.x-- > 0;) {
                sim_shuffles = 0;
                body();
            }
        }
    }
}

// Calls `body` with blockIdx set to each block. Returns how many multiply-adds were made.
template <typename Body> size_t sim_each_block(dim3 grid, dim3 block, Body body) {
    sim_multiply_adds = 0;
    gridDim = grid;
    blockDim = block;
    for (blockIdx.z = 0; blockIdx.z < grid.z; blockIdx.z++) {
        for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++) {
            for (blockIdx.x = 0; blockIdx.x < grid.x; blockIdx.x++) {
                body();
            }
        }
    }
    return sim_multiply_adds;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): these are CUDA's names.
template <typename T> void __stcs(T *to, T value) {
    *to = value;
}

inline unsigned __vaddus4(unsigned a, unsigned b) {
    unsigned sums = 0;
    for (unsigned shift = 0; shift < 32; shift += 8) {
        sums |= std::min(255U, (a >> shift & 255) + (b >> shift & 255)) << shift;
    }
    return sums;
}

template <typename T> T __shfl_down_sync(unsigned /*mask*/, T value, unsigned distance) {
    static std::vector<std::array<T, 32>> offered;
    if (offered.size() <= sim_shuffles) {
        offered.resize(sim_shuffles + 1);
    }
    auto &lanes = offered[sim_shuffles++];
    unsigned lane = sim_thread_number() % 32;
    lanes[lane] = value;
    return lane + distance < 32 ? lanes[lane + distance] : value;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

template <typename T, typename U> T atomicAdd(T *to, U value) {
    T before = *to;
    *to += value;
    return before;
}

template <typename T> T atomicMin(T *to, std::common_type_t<T> value) {
    T before = *to;
    *to = value < before ? value : before;
    return before;
}

template <typename... Parameters> struct SimLaunch {
    std::tuple<std::decay_t<Parameters>...>
        arguments; // First: the simulator reads a copy kernel's.
    void (*kernel)(Parameters...);
    size_t grid;
    size_t block;

    static size_t run(void *bytes) {
        const auto &launch = *static_cast<const SimLaunch *>(bytes);
        return sim_each_block(
            static_cast<unsigned>(launch.grid), static_cast<unsigned>(launch.block),
            [&] { sim_each_thread([&] { std::apply(launch.kernel, launch.arguments); }); });
    }
};

template <typename... Parameters>
auto sim_kernel(const char *name, void (*kernel)(Parameters...), size_t grid, size_t block,
                size_t /*shared*/ = 0, cudaStream_t stream = nullptr) {
    return [=](Parameters... arguments) {
        SimLaunch<Parameters...> launch = {{arguments...}, kernel, grid, block};
        sim_launch_code(name, launch.run, &launch, sizeof launch, block <= 1024 ? grid * block : 0,
                        stream);
    };
}
