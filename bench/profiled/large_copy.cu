// A large data set goes up once.
#include "timed_fixes.cuh"

#include <memstrat/runtime.h>

#include <vector>

constexpr size_t LENGTH = 1 << 29, BYTES = LENGTH * sizeof(float);

static std::vector<float> host;
static float *device;

// It also clears what it read, so that the next copy cannot pass on this one's result.
static double take_last() {
    float last = read_float(device + LENGTH - 1);
    check(cudaMemset(device + LENGTH - 1, 0, sizeof(float)));
    return last;
}

static double plain() {
    check(cudaMemcpy(device, host.data(), BYTES, cudaMemcpyHostToDevice)); // The costly line.
    return take_last();
}

static double pinned() {
    check(cudaHostRegister(host.data(), BYTES, cudaHostRegisterDefault));
    double result = plain();
    check(cudaHostUnregister(host.data()));
    return result;
}

static double drop_in() {
    if (memstrat_upload(device, host.data(), BYTES, nullptr) != MEMSTRAT_SUCCESS) {
        throw std::runtime_error(memstrat_last_error());
    }
    return take_last();
}

static void prepare() {
    host.assign(LENGTH, 1);
    check(cudaMalloc(&device, BYTES));
    check(cudaMemcpy(device, host.data(), 1 << 20, cudaMemcpyHostToDevice));
    take_last();
}

int main(int argc, char **argv) {
    return time_fixes(argc, argv, prepare,
                      {{"none", plain}, {"pin", pinned}, {"drop-in", drop_in}});
}
