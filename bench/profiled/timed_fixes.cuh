// What the programs in this folder share. Each argument names a fix, or is "none". The work is
// done once for each, and a line of JSON gives its time, with the fix's set-up, and its result.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>

inline void check(cudaError_t code) {
    if (code != cudaSuccess) {
        throw std::runtime_error(cudaGetErrorString(code));
    }
}

using Work = double (*)();

inline int time_fixes(int argc, char **argv, void (*prepare)(),
                      const std::map<std::string, Work> &fixes) try {
    prepare();
    check(cudaDeviceSynchronize());
    for (int i = 1; i < argc; i++) {
        if (fixes.count(argv[i]) == 0) {
            throw std::runtime_error(std::string("this program has no fix ") + argv[i]);
        }
        auto start = std::chrono::steady_clock::now();
        double result = fixes.at(argv[i])();
        std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
        printf("{\"seconds\": %.6f, \"result\": %.17g}\n", time.count(), result);
    }
    return 0;
} catch (const std::exception &error) {
    fprintf(stderr, "%s\n", error.what());
    return 1;
}

inline float read_float(const float *device) {
    float value = 0;
    check(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}
