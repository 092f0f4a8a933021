#include "compiler/nvrtc.h"

#include "base/loader.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <link.h>

typedef int GetVersion(int *major, int *minor);

// NVIDIA's wheel comes before the system's library, as it lies beside the Python package that asked
// for it.
static const char *const library_folders[] = {"/../nvidia/cu13/lib/", "/../nvidia/cuda_nvrtc/lib/",
                                              "", (MEMSTRAT_TOOLKIT_FOLDER "/"),
                                              "/usr/local/cuda/lib64/"};
static const Library library = {
    .title = "NVRTC, which compiles kernel files,",
    .fix = "install it with the CUDA toolkit or NVIDIA's nvrtc wheel, or ",
    .variable = "MEMSTRAT_NVRTC",
    .file = "libnvrtc.so",
    .version = CUDART_VERSION / 1000,
    .folders = library_folders,
    .folder_count = COUNT_OF(library_folders),
};

static void *load(GetVersion **version, Error *error) {
    return library_load(&library, &(Import){"nvrtcVersion", (void *)version}, 1, error);
}

const char *nvrtc_path(Error *error) {
    GetVersion *version = NULL;
    void *handle = load(&version, error);
    const struct link_map *loaded = NULL;
    bool ok = handle && (dlinfo(handle, RTLD_DI_LINKMAP, (void *)&loaded) == 0 ||
                         FAIL(error, ERROR_FAILED, "dlinfo failed: %s", dlerror()));
    return ok ? loaded->l_name : NULL;
}

// Machine code runs on any driver of its own major version, so only that counts.
bool nvrtc_suits_the_driver(Error *error) {
    GetVersion *version = NULL;
    int major = 0;
    int minor = 0;
    int driver = 0;
    if (!load(&version, error)) {
        return false;
    }
    bool known =
        version(&major, &minor) == 0 && cudaDriverGetVersion(&driver) == cudaSuccess && driver > 0;
    return !known || major <= driver / 1000 ||
           FAIL(error, ERROR_UNAVAILABLE,
                "NVRTC %d.%d is newer than the driver, which supports CUDA %d.%d; update the "
                "driver, or set MEMSTRAT_NVRTC to the path of libnvrtc.so.%d",
                major, minor, driver / 1000, driver % 1000 / 10, driver / 1000);
}
