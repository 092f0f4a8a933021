// Brightens a stream of 4K RGBA frames, three at a time, so that one goes up while another comes
// down. With arguments it is the memstrat command for this kernel: try --elements 1 --in-flight 3.
#include <memstrat/memstrat.h>

#include <cstdio>
#include <cstring>

constexpr size_t pixels = size_t{3840} * 2160;
constexpr size_t frame_bytes = pixels * sizeof(uint32_t);
constexpr size_t in_flight = 3;

__global__ static void brighten(const uint32_t *in, uint32_t *out, size_t count) {
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count) {
        out[i] = __vaddus4(in[i], 0x00101010); // Adds to each byte, up to 255.
    }
}

static int launch(const memstrat_range *range, cudaStream_t stream) {
    size_t count = range->count * pixels;
    brighten<<<(count + 255) / 256, 256, 0, stream>>>(
        static_cast<const uint32_t *>(range->inputs[0]), static_cast<uint32_t *>(range->outputs[0]),
        count);
    return cudaGetLastError();
}

// Stands for the camera.
static void fill(const memstrat_range *range) {
    for (size_t i = 0; i < range->count; i++) {
        memset(static_cast<char *>(range->inputs[0]) + i * frame_bytes,
               static_cast<int>((range->seed + range->first + i) % 200), frame_bytes);
    }
}

int main(int argc, char **argv) {
    memstrat_pipeline pipeline = MEMSTRAT_PIPELINE_INIT;
    pipeline.name = "4K RGBA frames";
    pipeline.input_sizes[0] = pipeline.output_sizes[0] = frame_bytes;
    pipeline.fill = fill;
    pipeline.launch = launch;
    if (argc > 1) {
        return memstrat_main(&pipeline, argc, argv);
    }
    memstrat_plan_options options = MEMSTRAT_PLAN_OPTIONS_INIT;
    options.elements = 1;
    options.strategy = "streams";
    options.in_flight = in_flight;
    memstrat_plan *plan = nullptr;
    bool ok = memstrat_plan_create(&pipeline, &options, &plan) == MEMSTRAT_SUCCESS;
    auto *memory =
        ok ? static_cast<unsigned char *>(memstrat_alloc(plan, 2 * in_flight * frame_bytes))
           : nullptr;
    uint64_t tickets[in_flight] = {};
    for (size_t frame = 0; memory != nullptr && ok && frame < 100; frame++) {
        uint64_t &ticket = tickets[frame % in_flight];
        unsigned char *in = memory + frame % in_flight * 2 * frame_bytes;
        const void *inputs[] = {in};
        void *outputs[] = {in + frame_bytes};
        if (ticket != 0) { // These buffers hold the frame from three turns ago. Use it here.
            ok = memstrat_plan_wait(plan, ticket) == MEMSTRAT_SUCCESS &&
                 in[frame_bytes] == in[0] + 16;
        }
        memset(in, static_cast<int>(frame), frame_bytes);
        ok = ok && memstrat_plan_submit(plan, inputs, outputs, 1, &ticket) == MEMSTRAT_SUCCESS;
    }
    memstrat_plan_destroy(plan); // It waits for the last frames.
    memstrat_free(memory);
    printf("%s%s\n", ok && memory != nullptr ? "verified" : "failed: ", memstrat_last_error());
    return ok && memory != nullptr ? 0 : 1;
}
