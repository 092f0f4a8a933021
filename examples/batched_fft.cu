// A library call in place of a kernel. An element is a whole signal, and cuFFT needs a plan of its
// own for each batch size and stream, which the hooks make before anything is timed.
#include <memstrat/memstrat.h>

#include <cufft.h>

constexpr int signal_length = 1024;

static void fill(const memstrat_range *range) {
    auto *values = static_cast<float *>(range->inputs[0]);
    for (size_t i = 0; i < range->count * 2 * signal_length; i++) {
        uint64_t position = range->first * 2 * signal_length + i;
        values[i] = static_cast<float>((range->seed + position) * 0x9E3779B97F4A7C15U >> 56) / 256;
    }
}

static int as_cuda_error(cufftResult result) {
    return result == CUFFT_SUCCESS ? cudaSuccess : cudaErrorUnknown;
}

static void end_range(void *context, void * /*user*/) {
    auto *plan = static_cast<cufftHandle *>(context);
    cufftDestroy(*plan);
    delete plan;
}

static int begin_range(size_t count, cudaStream_t stream, void *user, void **context) {
    cufftHandle plan = 0;
    cufftResult result = cufftPlan1d(&plan, signal_length, CUFFT_C2C, static_cast<int>(count));
    if (result == CUFFT_SUCCESS) {
        *context = new cufftHandle(plan);
        result = cufftSetStream(plan, stream);
        if (result != CUFFT_SUCCESS) {
            end_range(*context, user);
        }
    }
    return as_cuda_error(result);
}

static int launch(const memstrat_range *range, cudaStream_t /*stream*/) {
    return as_cuda_error(cufftExecC2C(
        *static_cast<cufftHandle *>(range->context), static_cast<cufftComplex *>(range->inputs[0]),
        static_cast<cufftComplex *>(range->outputs[0]), CUFFT_FORWARD));
}

int main(int argc, char **argv) {
    memstrat_pipeline pipeline = MEMSTRAT_PIPELINE_INIT;
    pipeline.name = "batched FFT";
    pipeline.input_sizes[0] = pipeline.output_sizes[0] = signal_length * sizeof(cufftComplex);
    pipeline.output_types[0] = MEMSTRAT_FLOAT;
    pipeline.absolute_tolerance = 1e-3; // cuFFT may round differently for another batch size.
    pipeline.fill = fill;
    pipeline.launch = launch;
    pipeline.open_range = begin_range;
    pipeline.close_range = end_range;
    return memstrat_main(&pipeline, argc, argv);
}
