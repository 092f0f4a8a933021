// RGBA pixels to grey: four bytes in, one out. There is no host function, so memstrat checks the
// strategies against `explicit`, byte for byte, and skips `cpu`.
#include <memstrat/memstrat.h>

__global__ static void to_grey(const uchar4 *pixels, unsigned char *grey, size_t count) {
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count) {
        uchar4 pixel = pixels[i];
        grey[i] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
    }
}

static void fill(const memstrat_range *range) {
    auto *pixels = static_cast<uint32_t *>(range->inputs[0]);
    for (size_t i = 0; i < range->count; i++) {
        pixels[i] = (range->seed + range->first + i) * 0x9E3779B97F4A7C15U >> 32;
    }
}

static int launch(const memstrat_range *range, cudaStream_t stream) {
    to_grey<<<(range->count + 255) / 256, 256, 0, stream>>>(
        static_cast<const uchar4 *>(range->inputs[0]),
        static_cast<unsigned char *>(range->outputs[0]), range->count);
    return cudaGetLastError();
}

int main(int argc, char **argv) {
    memstrat_pipeline pipeline = MEMSTRAT_PIPELINE_INIT;
    pipeline.name = "RGBA to grey";
    pipeline.input_sizes[0] = sizeof(uchar4);
    pipeline.output_sizes[0] = 1;
    pipeline.fill = fill;
    pipeline.launch = launch;
    return memstrat_main(&pipeline, argc, argv);
}
