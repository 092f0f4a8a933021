// As much of CUDA as the .cu files use, for clang-tidy. No build includes this.
#pragma once

#include <cmath>

#include <__clang_cuda_builtin_vars.h>

#define __CUDACC__
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))

struct dim3 {
    dim3(size_t x);
};
struct float4 {
    float x, y, z, w;
};
struct uchar4 {
    unsigned char x, y, z, w;
};
using cudaStream_t = struct CUstream_st *;

int cudaGetLastError();
extern "C" int cudaConfigureCall(dim3 grid, dim3 block, size_t shared, cudaStream_t stream);
extern "C" int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared,
                                           cudaStream_t stream);
__device__ void __stcs(float4 *to, float4 value);
__device__ float fmaf(float a, float b, float c);
__device__ float erfcf(float x);
__device__ float expf(float x);
__device__ float logf(float x);
__device__ float sqrtf(float x);
