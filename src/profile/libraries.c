#include "profile/libraries.h"

#include "base/text.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LAUNCHER_BYTES = 1024, INDUCTOR_HASH_LETTERS = 52 };

static bool matches_any(const char *text, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (matches_pattern(text, patterns[i])) {
            return true;
        }
    }
    return false;
}

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_generated(const char *path) {
    static const char *const typed[] = {"<stdin>", "<stdin-*>", "<console>", "<?(i)python-input-*"};
    static const char *const paths[] = {"<*", "*/torchinductor_*/*", "*/torch_compile_cache/*",
                                        "*/__autograph_generated_file*"};
    const char *name = file_name(path); // torch.compile's cache may be anywhere.
    return (matches_any(path, paths, COUNT_OF(paths)) &&
            !matches_any(path, typed, COUNT_OF(typed))) ||
           (strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == INDUCTOR_HASH_LETTERS &&
            strcmp(name + INDUCTOR_HASH_LETTERS, ".py") == 0);
}

// The few lines that an installer writes for a package's command.
static bool is_launcher(const char *path) {
    char start[MAX_LAUNCHER_BYTES + 1] = "";
    FILE *file = matches_pattern(path, "?(*/)bin/+([!/])") ? fopen(path, "re") : NULL;
    size_t length = file ? fread(start, 1, MAX_LAUNCHER_BYTES, file) : 0;
    if (file) {
        (void)fclose(file);
    }
    return length < MAX_LAUNCHER_BYTES && strstr(start, "sys.argv[0] = ");
}

static bool record_lists(const char *record, const char *package) {
    size_t length = strcspn(package, "/");
    FILE *file = fopen(record, "re");
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;
    while (file && !found && getline(&line, &capacity, file) > 0) {
        found =
            strncmp(line, package, length) == 0 && line[length] == (package[length] ? '/' : ',');
    }
    free(line);
    if (file) {
        (void)fclose(file);
    }
    return found;
}

// After `pip install --target .`, the person's own files lie beside the packages.
static bool was_installed_at(const char *path, const char *package) {
    char name[PATH_MAX];
    int length = (int)(package - path);
    (void)snprintf(name, sizeof name, "%.*s.", length, path);
    DIR *folder = opendir(name);
    bool found = false;
    for (const struct dirent *entry = NULL; folder && !found && (entry = readdir(folder));) {
        found = matches_pattern(entry->d_name, "*.dist-info") &&
                snprintf(name, sizeof name, "%.*s%s/RECORD", length, path, entry->d_name) <
                    (int)sizeof name &&
                record_lists(name, package);
    }
    if (folder) {
        (void)closedir(folder);
    }
    return found;
}

// What follows the last folder or archive that holds packages.
static const char *package_by_name(const char *path) {
    static const char *const ends[] = {
        "site-packages/", "dist-packages/",       ".egg/", ".zip/", ".whl/",
        ".pyz/",          "/huggingface/modules/"};
    const char *package = strstr(path, "/python/memstrat/");
    package = package ? package + strlen("/python/") : NULL;
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        for (const char *at = path; (at = strstr(at, ends[i]));) {
            at += strlen(ends[i]);
            package = package && package > at ? package : at;
        }
    }
    return package;
}

Origin origin_of(const char *path) {
    const char *package = package_by_name(path);
    if (matches_pattern(path, "<frozen *") || matches_pattern(path, "*/python3+([0-9t]).zip/*") ||
        (!package && (matches_pattern(path, "*/lib?(64)/python3.*/*") || is_launcher(path)))) {
        return (Origin){CODE_STANDARD};
    }
    if (!package && is_generated(path)) {
        return (Origin){CODE_GENERATED};
    }
    for (const char *slash = path; !package && (slash = strchr(slash, '/'));) {
        slash++;
        package = was_installed_at(path, slash) ? slash : NULL;
    }
    return package ? (Origin){CODE_INSTALLED, package, strcspn(package, "/.")} : (Origin){CODE_OWN};
}

static bool is_torch_module(const char *path) {
    return matches_pattern(file_name(path), "lib@(torch|c10)?(_cpu|_cuda|_python).so");
}

const char *array_library_of(const char *path) {
    static const char *const libraries[][2] = {{"torch", "torch/*"},
                                               {"cupy", "cupy?(x|_backends)/*"},
                                               {"numba", "numba?(_cuda)/*"},
                                               {"jax", "jax?(lib|_plugins|_cuda*_plugin)/*"}};
    const char *package = origin_of(path).package;
    for (size_t i = 0; package && i < COUNT_OF(libraries); i++) {
        if (matches_pattern(package, libraries[i][1])) {
            return libraries[i][0];
        }
    }
    return is_torch_module(path) ? "torch" : NULL;
}

bool is_python_module(const char *path) {
    return matches_pattern(file_name(path), "@(python|?(lib)python[23]*)");
}

bool is_system_module(const char *path) {
    static const char *const names[] = {
        "libmemstrat?([-_]*).so*",
        "lib@(cuda|cudart|cupti|nccl|nvrtc|nvJitLink|nvjpeg|nvinfer)?(-*).so*",
        "lib@(cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|cufile|npp|nvidia-)*.so*",
        "lib@(c|pthread|dl|stdc++|gcc_s|gomp|omp|ffi|asan|tsan)?(-*).so*", "ld-linux*"};
    return matches_any(file_name(path), names, COUNT_OF(names)) || is_python_module(path);
}

bool is_library_module(const char *path) {
    return is_system_module(path) || is_torch_module(path) || origin_of(path).kind != CODE_OWN;
}

bool is_library_header(const char *path) {
    static const char *const paths[] = {"/usr/include/*",
                                        "*/include/@(c++|thrust|cub|cccl|cuda/std|crt|memstrat)/*",
                                        "*/include/@(cuda_runtime*|memstrat).h*",
                                        "*/@(thrust/thrust|cub/cub|libcudacxx/include)/*",
                                        "*/targets/*-linux/include/*",
                                        "*/@(site|dist)-packages/*",
                                        "*.cudafe1.stub.c"};
    return matches_any(path, paths, COUNT_OF(paths));
}

bool is_library_function(const char *name) {
    static const char *const names[] = {
        "@(cuda|cu|cublas|cufft|curand|cusolver|cusparse|nccl)[[:upper:]]*",
        "@(__cuda|libcudart_static_|__device_stub_|memstrat_)*",
        "@(cudart|thrust|cub|cuda|std|__gnu_cxx|memstrat)::*", "_start"};
    return matches_any(name, names, COUNT_OF(names));
}
