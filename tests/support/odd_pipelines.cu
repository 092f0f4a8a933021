#include "support/odd_pipelines.h"

namespace {

constexpr size_t bins = 64;
constexpr size_t halo = 5;
constexpr size_t table_length = 251;
constexpr unsigned block = 64;

using Byte = unsigned char;

void fill_bytes(void *data, size_t first, size_t count, uint64_t seed) {
    for (size_t i = 0; data != nullptr && i < count; i++) {
        static_cast<Byte *>(data)[i] =
            static_cast<Byte>(((first + i + seed) * 0x9E3779B97F4A7C15U) >> 56);
    }
}

unsigned grid_for(const memstrat_range *range) {
    return static_cast<unsigned>((range->count + block - 1) / block);
}

__global__ void count_bytes(const Byte *bytes, unsigned *counts, unsigned *least, size_t count) {
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count) {
        atomicAdd(&counts[bytes[i] % bins], 1U);
        atomicMin(least, bytes[i] + 7U);
    }
}

__host__ __device__ void ragged_element(const memstrat_range &range, size_t i) {
    const Byte *centre = static_cast<const Byte *>(range.inputs[0]) + 3 * i;
    Byte *state = static_cast<Byte *>(range.outputs[0]) + i;
    Byte left = range.before + i >= halo ? *(centre - 3 * halo) : 1;
    Byte right = range.after + range.count - i > halo ? centre[3 * halo + 2] : 2;
    *state = static_cast<Byte>(*state * 3 + left +
                               static_cast<const Byte *>(range.inputs[1])[right % table_length]);
    for (size_t k = 0; k < 7; k++) {
        static_cast<Byte *>(range.outputs[1])[7 * i + k] =
            static_cast<Byte>(*state + centre[k % 3] + range.first + i + range.step);
    }
}

__global__ void ragged(const memstrat_range range) {
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < range.count) {
        ragged_element(range, i);
    }
}

int launch_histogram(const memstrat_range *range, cudaStream_t stream) {
    count_bytes<<<grid_for(range), block, 0, stream>>>(
        static_cast<const Byte *>(range->inputs[0]), static_cast<unsigned *>(range->outputs[0]),
        static_cast<unsigned *>(range->outputs[1]), range->count);
    return cudaGetLastError();
}

void expect_histogram(const memstrat_range *range) {
    auto *least = static_cast<unsigned *>(range->outputs[1]);
    for (size_t i = 0; i < range->count; i++) {
        unsigned byte = static_cast<const Byte *>(range->inputs[0])[i];
        static_cast<unsigned *>(range->outputs[0])[byte % bins]++;
        *least = byte + 7 < *least ? byte + 7 : *least;
    }
}

void combine_histogram(void *into, const void *partial, size_t output, void * /*user*/) {
    auto *total = static_cast<unsigned *>(into);
    const auto *part = static_cast<const unsigned *>(partial);
    for (size_t i = 0; output == 0 && i < bins; i++) {
        total[i] += part[i];
    }
    *total = output == 1 && *part < *total ? *part : *total;
}

int launch_ragged(const memstrat_range *range, cudaStream_t stream) {
    ragged<<<grid_for(range), block, 0, stream>>>(*range);
    return cudaGetLastError();
}

__host__ __device__ size_t tail_length(size_t n) {
    return 64 + 4096 / n;
}

size_t square_length(size_t n, size_t array, void * /*user*/) {
    const size_t lengths[] = {n * n, 64, n, n / 8, tail_length(n)};
    return n % 8 == 0 ? lengths[array] : 0;
}

// Between them, the n / 8 bands read and write every byte of every array.
__host__ __device__ void square_band(const memstrat_range &range, size_t band) {
    size_t n = range.count;
    const unsigned *rows = static_cast<const unsigned *>(range.inputs[0]) + 8 * band * n;
    unsigned sum = 0;
    for (size_t i = 0; i < 8 * n; i++) {
        sum += rows[i] * static_cast<const unsigned *>(range.inputs[1])[i % 64];
    }
    for (size_t i = 8 * band; i < 8 * band + 8; i++) {
        Byte *state = static_cast<Byte *>(range.outputs[0]) + i;
        *state = static_cast<Byte>(*state * 3 + sum + range.step);
    }
    static_cast<unsigned *>(range.outputs[1])[band] = sum;
    for (size_t i = band; i < tail_length(n); i += n / 8) {
        static_cast<Byte *>(range.outputs[2])[i] = static_cast<Byte>(sum + i);
    }
}

__global__ void square(const memstrat_range range) {
    size_t band = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (band < range.count / 8) {
        square_band(range, band);
    }
}

int launch_square(const memstrat_range *range, cudaStream_t stream) {
    square<<<grid_for(range), block, 0, stream>>>(*range);
    return cudaGetLastError();
}

} // namespace

memstrat_pipeline histogram_pipeline(void) {
    static const unsigned none_yet = ~0U;
    memstrat_pipeline pipeline = MEMSTRAT_PIPELINE_INIT;
    pipeline.name = "histogram";
    pipeline.input_sizes[0] = 1;
    pipeline.output_sizes[0] = pipeline.output_sizes[1] = sizeof(unsigned);
    pipeline.output_types[0] = pipeline.output_types[1] = MEMSTRAT_INT32;
    pipeline.output_roles[0] = {MEMSTRAT_REDUCTION, bins, nullptr};
    pipeline.output_roles[1] = {MEMSTRAT_REDUCTION, 1, &none_yet};
    pipeline.fill = [](const memstrat_range *range) {
        fill_bytes(range->inputs[0], range->first, range->count, range->seed);
    };
    pipeline.launch = launch_histogram;
    pipeline.expect = expect_histogram;
    pipeline.combine = combine_histogram;
    pipeline.replayable = 1;
    return pipeline;
}

memstrat_pipeline ragged_pipeline(void) {
    memstrat_pipeline pipeline = MEMSTRAT_PIPELINE_INIT;
    pipeline.name = "ragged";
    pipeline.input_sizes[0] = 3;
    pipeline.input_sizes[1] = pipeline.output_sizes[0] = 1;
    pipeline.output_sizes[1] = 7;
    pipeline.input_roles[0] = {MEMSTRAT_HALO, halo, nullptr};
    pipeline.input_roles[1] = {MEMSTRAT_CONSTANT, table_length, nullptr};
    pipeline.output_roles[0] = {MEMSTRAT_IN_PLACE, 0, nullptr};
    pipeline.steps = 2;
    pipeline.fill = [](const memstrat_range *range) {
        fill_bytes(range->inputs[0], 3 * range->first, 3 * range->count, range->seed);
        fill_bytes(range->inputs[1], 0, table_length, range->seed + 1);
        fill_bytes(range->outputs[0], range->first, range->count, range->seed + 2);
    };
    pipeline.launch = launch_ragged;
    pipeline.expect = [](const memstrat_range *range) {
        for (size_t i = 0; i < range->count; i++) {
            ragged_element(*range, i);
        }
    };
    return pipeline;
}

memstrat_pipeline square_pipeline(void) {
    memstrat_pipeline pipeline = MEMSTRAT_PIPELINE_INIT;
    pipeline.name = "square";
    pipeline.input_sizes[0] = pipeline.input_sizes[1] = pipeline.output_sizes[1] = sizeof(unsigned);
    pipeline.output_sizes[0] = pipeline.output_sizes[2] = 1;
    pipeline.output_roles[0] = {MEMSTRAT_IN_PLACE, 0, nullptr};
    pipeline.range_multiple = MEMSTRAT_UNCUT;
    pipeline.length = square_length;
    pipeline.fill = [](const memstrat_range *range) {
        size_t n = range->count;
        fill_bytes(range->inputs[0], 0, n * n * sizeof(unsigned), range->seed);
        fill_bytes(range->inputs[1], 0, 64 * sizeof(unsigned), range->seed + 1);
        fill_bytes(range->outputs[0], 0, n, range->seed + 2);
    };
    pipeline.launch = launch_square;
    pipeline.expect = [](const memstrat_range *range) {
        for (size_t band = 0; band < range->count / 8; band++) {
            square_band(*range, band);
        }
    };
    pipeline.replayable = 1;
    return pipeline;
}
