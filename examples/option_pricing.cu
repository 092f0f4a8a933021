// Black-Scholes prices of European options: three floats in, two out, and a tolerance, because
// the GPU's and the CPU's logarithms and error functions differ in their last bits.
#include <memstrat/memstrat.h>

#include <cmath>

struct Options {
    float *spot, *strike, *years, *call, *put;
};

static Options options_in(const memstrat_range *range) {
    return {static_cast<float *>(range->inputs[0]), static_cast<float *>(range->inputs[1]),
            static_cast<float *>(range->inputs[2]), static_cast<float *>(range->outputs[0]),
            static_cast<float *>(range->outputs[1])};
}

__host__ __device__ static float normal_cdf(float x) {
    return 0.5F * erfcf(-x * 0.70710678F);
}

__host__ __device__ static void price(const Options &o, size_t i) {
    const float rate = 0.02F;
    const float volatility = 0.3F;
    float spot = o.spot[i];
    float spread = volatility * sqrtf(o.years[i]);
    float discounted = o.strike[i] * expf(-rate * o.years[i]);
    float d1 = logf(spot / discounted) / spread + spread / 2;
    o.call[i] = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
    o.put[i] = discounted * normal_cdf(spread - d1) - spot * normal_cdf(-d1);
}

__global__ static void price_all(Options options, size_t count) {
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count) {
        price(options, i);
    }
}

static void fill(const memstrat_range *range) {
    Options options = options_in(range);
    for (size_t i = 0; i < range->count; i++) {
        uint64_t bits = (range->seed + range->first + i) * 0x9E3779B97F4A7C15U;
        options.spot[i] = 5 + static_cast<float>(bits >> 48) / 2048;
        options.strike[i] = 1 + static_cast<float>(bits >> 32 & 0xFFFF) / 1024;
        options.years[i] = 0.25F + static_cast<float>(bits >> 16 & 0xFFFF) / 8192;
    }
}

static int launch(const memstrat_range *range, cudaStream_t stream) {
    price_all<<<(range->count + 255) / 256, 256, 0, stream>>>(options_in(range), range->count);
    return cudaGetLastError();
}

static void expect(const memstrat_range *range) {
    Options options = options_in(range);
    for (size_t i = 0; i < range->count; i++) {
        price(options, i);
    }
}

int main(int argc, char **argv) {
    memstrat_pipeline pipeline = MEMSTRAT_PIPELINE_INIT;
    pipeline.name = "option pricing";
    pipeline.input_sizes[0] = pipeline.input_sizes[1] = pipeline.input_sizes[2] = sizeof(float);
    pipeline.output_sizes[0] = pipeline.output_sizes[1] = sizeof(float);
    pipeline.output_types[0] = pipeline.output_types[1] = MEMSTRAT_FLOAT;
    pipeline.absolute_tolerance = 1e-4;
    pipeline.relative_tolerance = 1e-5;
    pipeline.fill = fill;
    pipeline.launch = launch;
    pipeline.expect = expect;
    return memstrat_main(&pipeline, argc, argv);
}
