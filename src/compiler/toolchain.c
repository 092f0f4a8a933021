#include "compiler/toolchain.h"

#include "base/loader.h"
#include "base/tool.h"
#include "compiler/child/protocol.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#define HELPER "memstrat-compile"

// NVRTC may be a copy that the program has loaded. Only the child compiles with it.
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

static void *load_nvrtc(GetVersion **version, Error *error) {
    return library_load(&library, &(Import){"nvrtcVersion", (void *)version}, 1, error);
}

static const char *nvrtc_path(Error *error) {
    GetVersion *version = NULL;
    void *handle = load_nvrtc(&version, error);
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
    if (!load_nvrtc(&version, error)) {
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

static void add_strings(Text *input, Words strings) {
    for (size_t i = 0; i < strings.count; i++) {
        text_add_item(input, "%s", strings.items[i]);
    }
}

static bool write_request(const SourceFile *file, CompileRequest request, const char *appended,
                          Text *input, Error *error) {
    if (strlen(file->text) > MAX_FILE_BYTES) {
        return FAIL(error, ERROR_USAGE, "%.400s: the source is larger than %zu MiB", file->path,
                    MAX_FILE_BYTES / MIB);
    }
    const char *nvrtc = nvrtc_path(error);
    if (!nvrtc) {
        return false;
    }
    memcpy(request.version, MEMSTRAT_VERSION, sizeof MEMSTRAT_VERSION);
    request.caller = getpid();
    request.folder_count = file->folders.count;
    request.macro_count = file->macros.count;
    const char *const strings[STRINGS_BEFORE_FOLDERS] = {nvrtc, file->path, file->text, appended};
    text_append(input, (const char *)&request, sizeof request);
    add_strings(input, (Words){strings, COUNT_OF(strings)});
    add_strings(input, file->folders);
    add_strings(input, file->macros);
    return !input->failed || FAIL_NO_MEMORY(error);
}

// False unless it is whole.
static bool read_reply(const Text *output, CompileReply *reply) {
    if (output->length < sizeof *reply) {
        return false;
    }
    memcpy(reply, output->data, sizeof *reply);
    return output->length == sizeof *reply + reply->lengths[0] + reply->lengths[1];
}

static bool run_helper(const SourceFile *file, const Text *input, Text *output, CompileReply *reply,
                       Error *error) {
    char helper[PATH_MAX];
    if (!find_own_file(HELPER, "compiling", helper, error)) {
        return false;
    }
    Tool tool = {(const char *const[]){helper, NULL}, .input = input,
                 .limit = sizeof *reply + 2 * MAX_PRODUCT_BYTES, .has_own_group = true,
                 .should_stop = file->should_stop};
    int status = 0;
    int result = tool_run(&tool, output, &status);
    if (result == ECANCELED) {
        return FAIL(error, ERROR_STOPPED, "interrupted while compiling");
    }
    return (result == 0 ||
            FAIL(error, ERROR_FAILED, "%.400s could not be run: %s", helper, strerror(result))) &&
           ((status == 0 && read_reply(output, reply)) ||
            FAIL(error, ERROR_FAILED,
                 "%.400s gave no answer; it must be that of memstrat " MEMSTRAT_VERSION, helper)) &&
           error_pass_on(error, &reply->error);
}

static bool ask(const SourceFile *file, CompileRequest request, const char *appended,
                CompileReply *reply, Text *first, Text *second, Error *error) {
    Text input = {0};
    Text output = {0};
    bool ok = write_request(file, request, appended, &input, error) &&
              run_helper(file, &input, &output, reply, error);
    if (ok) {
        text_append(first, output.data + sizeof *reply, reply->lengths[0]);
    }
    if (ok && second) {
        text_append(second, output.data + sizeof *reply + reply->lengths[0], reply->lengths[1]);
    }
    text_free(&output);
    text_free(&input);
    return ok && (!(first->failed || (second && second->failed)) || FAIL_NO_MEMORY(error));
}

bool source_preprocess(const SourceFile *file, int architecture, Preprocessed *out, Error *error) {
    *out = (Preprocessed){0};
    CompileReply reply = {0};
    bool ok = ask(file, (CompileRequest){.architecture = architecture, .only_preprocess = true}, "",
                  &reply, &out->text, NULL, error);
    out->compiler = reply.compiler;
    out->hash = reply.hash;
    return ok;
}

bool source_compile(const SourceFile *file, Compiler compiler, const char *appended,
                    int architecture, Compiled *out, Error *error) {
    *out = (Compiled){0};
    return ask(file, (CompileRequest){.architecture = architecture, .compiler = compiler},
               appended ? appended : "", &(CompileReply){0}, &out->ptx, &out->image, error);
}
