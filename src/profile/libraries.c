#include "profile/libraries.h"

#include "base/common.h"

#include <fnmatch.h>
#include <string.h>

static bool matches_any(const char *text, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], text, FNM_EXTMATCH) == 0) {
            return true;
        }
    }
    return false;
}

const char *array_library_of(const char *path) {
    static const char *const libraries[][2] = {
        {"torch", "*-packages/torch/*"},
        {"torch", "*/lib@(torch|c10)?(_cpu|_cuda|_python).so"},
        {"cupy", "*-packages/cupy?(x|_backends)/*"},
        {"jax", "*-packages/jax?(lib|_plugins|_cuda*_plugin)/*"}};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (matches_any(path, &libraries[i][1], 1)) {
            return libraries[i][0];
        }
    }
    return NULL;
}

bool is_library_module(const char *path) {
    static const char *const names[] = {
        "libmemstrat?([-_]*).so*",
        "lib@(cuda|cudart|cupti|nccl|nvrtc|nvJitLink|nvjpeg|nvinfer)?(-*).so*",
        "lib@(cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|cufile|npp|nvidia-)*.so*",
        "lib@(c|pthread|dl|stdc++|gcc_s|gomp|omp|ffi|asan|tsan)?(-*).so*",
        "?(lib)python[23]*",
        "ld-linux*"};
    const char *slash = strrchr(path, '/');
    return matches_any(slash ? slash + 1 : path, names, COUNT_OF(names)) || is_library_script(path);
}

bool is_library_header(const char *path) {
    static const char *const paths[] = {"/usr/include/*",
                                        "*/include/@(c++|thrust|cub|cccl|cuda/std|crt|memstrat)/*",
                                        "*/include/@(cuda_runtime*|memstrat).h*",
                                        "*/targets/*-linux/include/*", "*.cudafe1.stub.c"};
    return matches_any(path, paths, COUNT_OF(paths));
}

bool is_library_function(const char *name) {
    static const char *const names[] = {
        "@(cuda|cu|cublas|cufft|curand|cusolver|cusparse|nccl)[[:upper:]]*",
        "@(__cuda|libcudart_static_|__device_stub_|memstrat_)*",
        "@(cudart|thrust|cub|cuda|std|__gnu_cxx|memstrat)::*", "_start"};
    // A template's name comes after its return type.
    const char *space = memrchr(name, ' ', strcspn(name, "<("));
    return matches_any(space ? space + 1 : name, names, COUNT_OF(names));
}

bool is_library_script(const char *path) {
    static const char *const paths[] = {"*-packages/@(numpy|memstrat)/*", "*/python/memstrat/*",
                                        "<frozen *"};
    static const char *const standard[] = {"*/lib?(64)/python3.*/*"};
    return array_library_of(path) || matches_any(path, paths, COUNT_OF(paths)) ||
           (matches_any(path, standard, 1) && !strstr(path, "-packages/"));
}
