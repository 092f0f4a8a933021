// What the programs in this folder share. They first list their fixes. Each line of input then
// names one, or is "none". The work is done once for each, and a line of JSON gives its time, with
// the fix's set-up, and its result.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>

inline void check(cudaError_t code) {
    if (code != cudaSuccess) {
        throw std::runtime_error(cudaGetErrorString(code));
    }
}

using Work = double (*)();

inline int time_fixes(void (*prepare)(), const std::map<std::string, Work> &fixes) try {
    std::string names;
    for (const auto &fix : fixes) {
        names += (names.empty() ? "\"" : ", \"") + fix.first + "\"";
    }
    printf("{\"fixes\": [%s]}\n", names.c_str());
    fflush(stdout);
    std::string name;
    for (int count = 0; std::cin >> name; count++) {
        if (count == 0) {
            prepare();
            check(cudaDeviceSynchronize());
        }
        auto start = std::chrono::steady_clock::now();
        double result = fixes.at(name)();
        std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
        printf("{\"seconds\": %.6f, \"result\": %.17g}\n", time.count(), result);
        fflush(stdout);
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
