#include "base/device_facts.h"

#include <math.h>

const char *const lane_names[] = {"upload", "kernel", "download"};
const char *const mover_names[] = {NULL, "kernel", "migration"};

double pcie_bytes_per_s(size_t generation, size_t width) {
    static const double a_lane[] = {NAN,     0.25e9,  0.5e9,   0.985e9,
                                    1.969e9, 3.938e9, 7.563e9, 15.125e9};
    return generation < COUNT_OF(a_lane) && width > 0 ? a_lane[generation] * (double)width : NAN;
}
