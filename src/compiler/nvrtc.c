#include "compiler/nvrtc.h"

#include "base/format.h"
#include "base/symbol.h"
#include "compiler/includes.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

enum { NVRTC_BAD_OPTION = 5, NVRTC_MISTAKE = 6, MOST_MESSAGES = 3 };

// Each function returns 0 on success.
typedef struct {
    int (*version)(int *major, int *minor);
    int (*create)(void **program, const char *source, const char *name, int headers,
                  const char *const *texts, const char *const *names);
    int (*compile)(void *program, int count, const char *const *options);
    int (*destroy)(void **program);
    struct Product {
        int (*size)(void *program, size_t *bytes);
        int (*get)(void *program, char *into);
    } log, ptx, cubin;
} Nvrtc;

static const char anchor = 0;

// The folder of the file that holds an address.
static void say_folder_of(Text *out, const void *address) {
    Dl_info place;
    char *path =
        dladdr(address, &place) && place.dli_fname
            ? realpath(strchr(place.dli_fname, '/') ? place.dli_fname : "/proc/self/exe", NULL)
            : NULL;
    text_add(out, "%.*s", path ? (int)(strrchr(path, '/') - path) : 0, path ? path : "");
    free(path);
}

// NVIDIA's wheel comes before the system's library, as it lies beside the Python package that asked
// for it.
static void *open_library(void) {
    static const char *const folders[] = {"/../nvidia/cu13/lib/", "/../nvidia/cuda_nvrtc/lib/", "",
                                          (MEMSTRAT_TOOLKIT_FOLDER "/"), "/usr/local/cuda/lib64/"};
    const char *chosen = getenv("MEMSTRAT_NVRTC");
    if (chosen && chosen[0]) {
        return dlopen(chosen, RTLD_NOW | RTLD_NODELETE);
    }
    void *library = NULL;
    for (size_t i = 0; !library && i < COUNT_OF(folders); i++) {
        Text path = {0};
        if (strncmp(folders[i], "/..", 3) == 0) {
            say_folder_of(&path, &anchor);
        }
        text_add(&path, "%slibnvrtc.so.%d", folders[i], CUDART_VERSION / 1000);
        library = path.failed ? NULL : dlopen(path.data, RTLD_NOW | RTLD_NODELETE);
        text_free(&path);
    }
    return library;
}

// NVRTC opens its built-ins by name alone, which fails outside the loader's path unless they are
// loaded already.
static void say_own_folder(const Nvrtc *nvrtc, Text *folder) {
    const void *function = NULL;
    memcpy(&function, &nvrtc->version, sizeof function);
    say_folder_of(folder, function);
    int major = 0;
    int minor = 0;
    Text path = {0};
    if (nvrtc->version(&major, &minor) == 0) {
        text_add(&path, "%s/libnvrtc-builtins.so.%d.%d", text_string(folder), major, minor);
    }
    void *builtins = path.data ? dlopen(path.data, RTLD_NOW | RTLD_NODELETE) : NULL;
    if (builtins) {
        dlclose(builtins);
    }
    text_free(&path);
}

static bool load(Nvrtc *nvrtc, Error *error) {
    void *library = open_library();
    bool ok = library && LOAD_SYMBOL(library, "nvrtcVersion", nvrtc->version) &&
              LOAD_SYMBOL(library, "nvrtcCreateProgram", nvrtc->create) &&
              LOAD_SYMBOL(library, "nvrtcCompileProgram", nvrtc->compile) &&
              LOAD_SYMBOL(library, "nvrtcDestroyProgram", nvrtc->destroy) &&
              LOAD_SYMBOL(library, "nvrtcGetProgramLogSize", nvrtc->log.size) &&
              LOAD_SYMBOL(library, "nvrtcGetProgramLog", nvrtc->log.get) &&
              LOAD_SYMBOL(library, "nvrtcGetPTXSize", nvrtc->ptx.size) &&
              LOAD_SYMBOL(library, "nvrtcGetPTX", nvrtc->ptx.get) &&
              LOAD_SYMBOL(library, "nvrtcGetCUBINSize", nvrtc->cubin.size) &&
              LOAD_SYMBOL(library, "nvrtcGetCUBIN", nvrtc->cubin.get);
    if (library) {
        dlclose(library);
    }
    return ok || FAIL(error, ERROR_UNAVAILABLE,
                      "NVRTC, which compiles kernel files, was not found; install it with the CUDA "
                      "toolkit or NVIDIA's nvrtc wheel, or set MEMSTRAT_NVRTC to the path of "
                      "libnvrtc.so.%d",
                      CUDART_VERSION / 1000);
}

static bool fetch(const struct Product *product, void *program, Text *out, Error *error) {
    size_t bytes = 0;
    bool ok = product->size(program, &bytes) == 0;
    char *data = ok ? malloc(bytes + 1) : NULL;
    ok = data && product->get(program, data) == 0;
    if (ok) {
        text_append(out, data, bytes);
    }
    free(data);
    return (ok && !out->failed) || FAIL(error, ERROR_FAILED, "NVRTC's output could not be fetched");
}

// The log quotes the source under each message, which one line has no room for.
static bool report_mistakes(const Text *log, Error *error) {
    Text messages = {0};
    size_t count = 0;
    for (const char *line = text_string(log); *line;
         line += strcspn(line, "\n"), line += *line == '\n') {
        const char *mark = strstr(line, "error");
        if (line[0] != ' ' && mark && mark < line + strcspn(line, "\n") &&
            memchr(line, ':', strcspn(line, "\n")) && count++ < MOST_MESSAGES) {
            text_add(&messages, "%s%.*s", count > 1 ? "; " : "", (int)strcspn(line, "\n"), line);
        }
    }
    error_set(error, ERROR_USAGE, "%s", count ? text_string(&messages) : text_string(log));
    text_free(&messages);
    return false;
}

static bool compile(const Nvrtc *nvrtc, void *program, const char *folder, int architecture,
                    Text *code, Error *error) {
    Text beside = {0};
    Text toolkit = {0};
    Text own_folder = {0};
    say_own_folder(nvrtc, &own_folder);
    text_add(&beside, "-I%s", folder);
    text_add(&toolkit, "-I%s/../include", text_string(&own_folder));
    Label target = label_of("-arch=sm_%d", architecture);
    const char *const options[] = {"-std=c++17",         "-default-device",     "-w",
                                   text_string(&beside), text_string(&toolkit), target.text};
    int result =
        architecture ? nvrtc->compile(program, COUNT_OF(options), options) : NVRTC_BAD_OPTION;
    bool native = result != NVRTC_BAD_OPTION;
    result = native ? result : nvrtc->compile(program, COUNT_OF(options) - 1, options);
    Text log = {0};
    if (result == 0) {
        fetch(native ? &nvrtc->cubin : &nvrtc->ptx, program, code, error);
    } else if (fetch(&nvrtc->log, program, &log, error) && result == NVRTC_MISTAKE) {
        report_mistakes(&log, error);
    } else {
        error_set(error, ERROR_UNAVAILABLE,
                  "NVRTC failed with code %d, so its installation may be incomplete: %s", result,
                  text_string(&log));
    }
    Text *const all[] = {&log, &own_folder, &toolkit, &beside};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        text_free(all[i]);
    }
    return error->kind == ERROR_NONE;
}

static bool create(const Nvrtc *nvrtc, const char *source, const char *folder, void **program,
                   Error *error) {
    // NVRTC has what kernels use of these built in, but not the headers themselves.
    static const char *const built_in[] = {
        "cuda_runtime.h", "cuda.h",   "device_launch_parameters.h",
        "math.h",         "cmath",    "stdint.h",
        "cstdint",        "stddef.h", "cstddef",
        "stdio.h",        "cstdio",   "stdlib.h",
        "cstdlib",        "assert.h", "cassert"};
    const char *names[COUNT_OF(built_in) + MOST_INCLUDES];
    const char *texts[COUNT_OF(names)];
    size_t count = 0;
    for (; count < COUNT_OF(built_in); count++) {
        names[count] = built_in[count];
        texts[count] = "";
    }
    Includes includes;
    includes_read(&includes, source, folder);
    for (size_t i = 0; i < includes.count; i++) {
        if (includes.items[i].must_be_handed_over) {
            names[count] = includes.items[i].name.data;
            texts[count++] = text_string(&includes.items[i].text);
        }
    }
    bool ok = (!includes.failed || FAIL_NO_MEMORY(error)) &&
              (nvrtc->create(program, source, "kernel.cu", (int)count, texts, names) == 0 ||
               FAIL(error, ERROR_UNAVAILABLE, "NVRTC would not take the source"));
    includes_free(&includes);
    return ok;
}

bool nvrtc_compile(const char *source, const char *folder, int architecture, Text *code,
                   Error *error) {
    Nvrtc nvrtc;
    void *program = NULL;
    if (!load(&nvrtc, error) || !create(&nvrtc, source, folder, &program, error)) {
        return false;
    }
    bool ok = compile(&nvrtc, program, folder, architecture, code, error);
    return (nvrtc.destroy(&program) == 0 ||
            FAIL(error, ERROR_FAILED, "nvrtcDestroyProgram failed")) &&
           ok;
}

// Machine code runs on any driver of its own major version, so only that counts.
bool nvrtc_suits_the_driver(Error *error) {
    Nvrtc nvrtc;
    int major = 0;
    int minor = 0;
    int driver = 0;
    if (!load(&nvrtc, error)) {
        return false;
    }
    bool known = nvrtc.version(&major, &minor) == 0 &&
                 cudaDriverGetVersion(&driver) == cudaSuccess && driver > 0;
    return !known || major <= driver / 1000 ||
           FAIL(error, ERROR_UNAVAILABLE,
                "NVRTC %d.%d is newer than the driver, which supports CUDA %d.%d; update the "
                "driver, or set MEMSTRAT_NVRTC to the path of libnvrtc.so.%d",
                major, minor, driver / 1000, driver % 1000 / 10, driver / 1000);
}
