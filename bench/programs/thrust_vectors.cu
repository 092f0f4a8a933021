// Thrust sends a vector to the GPU in every step, and fetches the result.
#include "timed_fixes.cuh"

#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/scan.h>

#include <numeric>
#include <vector>

constexpr size_t LENGTH = 1 << 25;
constexpr int STEPS = 20;

static std::vector<unsigned> values(LENGTH), sums(LENGTH);

static double plain() {
    thrust::device_vector<unsigned> device(LENGTH);
    for (int step = 0; step < STEPS; step++) {
        thrust::copy(values.begin(), values.end(), device.begin()); // The costly line.
        thrust::inclusive_scan(device.begin(), device.end(), device.begin());
        thrust::copy(device.begin(), device.end(), sums.begin()); // The costly line.
    }
    return sums.back();
}

static void prepare() {
    std::iota(values.begin(), values.end(), 1U);
    thrust::device_vector<unsigned> device(LENGTH);
    thrust::inclusive_scan(device.begin(), device.end(), device.begin());
}

int main() {
    return time_fixes(prepare, {{"none", plain}});
}
