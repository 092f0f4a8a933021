#include "compiler/child/unit.h"

#include "base/files.h"
#include "base/format.h"
#include "base/loader.h"
#include "compiler/child/standard_headers.h"

#include <stdlib.h>
#include <string.h>

#define STANDARD_FOLDER "standard"
enum { NVRTC_MISTAKE = 6 };

// Each function returns 0 on success.
typedef struct {
    int (*version)(int *major, int *minor);
    int (*count_architectures)(int *count);
    int (*list_architectures)(int *architectures);
    int (*create)(void **program, const char *source, const char *name, int headers,
                  const char *const *texts, const char *const *names);
    int (*compile)(void *program, int count, const char *const *options);
    int (*destroy)(void **program);
    struct Product {
        int (*size)(void *program, size_t *bytes);
        int (*get)(void *program, char *into);
    } log, ptx, cubin;
} Nvrtc;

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
    if (path.data) {
        (void)library_open(path.data);
    }
    text_free(&path);
}

static bool load(const char *path, Nvrtc *nvrtc, Error *error) {
    const Import imports[] = {
        {"nvrtcVersion", (void *)&nvrtc->version},
        {"nvrtcGetNumSupportedArchs", (void *)&nvrtc->count_architectures},
        {"nvrtcGetSupportedArchs", (void *)&nvrtc->list_architectures},
        {"nvrtcCreateProgram", (void *)&nvrtc->create},
        {"nvrtcCompileProgram", (void *)&nvrtc->compile},
        {"nvrtcDestroyProgram", (void *)&nvrtc->destroy},
        {"nvrtcGetProgramLogSize", (void *)&nvrtc->log.size},
        {"nvrtcGetProgramLog", (void *)&nvrtc->log.get},
        {"nvrtcGetPTXSize", (void *)&nvrtc->ptx.size},
        {"nvrtcGetPTX", (void *)&nvrtc->ptx.get},
        {"nvrtcGetCUBINSize", (void *)&nvrtc->cubin.size},
        {"nvrtcGetCUBIN", (void *)&nvrtc->cubin.get},
    };
    void *library = library_open(path);
    return (library && library_import(library, imports, COUNT_OF(imports))) ||
           FAIL(error, ERROR_UNAVAILABLE,
                "%.400s does not work as NVRTC; set MEMSTRAT_NVRTC to the path of another", path);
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

static bool fetch_text(const struct Product *product, void *program, Text *out, Error *error) {
    bool ok = fetch(product, program, out, error);
    out->length = strlen(text_string(out));
    return ok;
}

// CUDA's headers lie beside NVRTC in a toolkit and in CUDA 13's wheels. Each of 12's has a folder.
static void add_folders(const Nvrtc *nvrtc, const CompileUnit *unit, Text *options, Text *toolkit) {
    const SourceFile *file = unit->file;
    static const char *const folders[] = {"include", "include/cccl", "../cuda_runtime/include",
                                          "../cuda_cccl/include", "../cuda_nvcc/include"};
    text_put(options, "-I");
    say_folder(file, options);
    text_append(options, "", 1);
    for (size_t i = 0; i < file->folders.count; i++) {
        text_add_item(options, "-I%s", file->folders.items[i][0] ? file->folders.items[i] : ".");
    }
    text_add_item(options, "-I%s/" STANDARD_FOLDER, unit->folder);
    text_add_item(toolkit, "%s/" STANDARD_FOLDER, unit->folder);
    Text own = {0};
    say_own_folder(nvrtc, &own);
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        text_add_item(options, "-I%s/../%s", text_string(&own), folders[i]);
        text_add_item(toolkit, "%s/../%s", text_string(&own), folders[i]);
    }
    options->failed |= own.failed || toolkit->failed;
    text_free(&own);
}

// A run that only preprocesses counts as failed, but has an empty log.
static bool compile(const Nvrtc *nvrtc, void *program, const CompileUnit *unit, const Text *options,
                    Text *log, Error *error) {
    size_t count = 0;
    const char **list = text_items(options, &count);
    if (!list) {
        return FAIL_NO_MEMORY(error);
    }
    int result = nvrtc->compile(program, (int)count, list);
    free((void *)list);
    if (result == 0 || !fetch_text(&nvrtc->log, program, log, error)) {
        return result == 0;
    }
    if (result == NVRTC_MISTAKE) {
        return (unit->only_preprocess && !log_has_mistakes(log)) || log_report_mistakes(log, error);
    }
    return FAIL(error, ERROR_UNAVAILABLE,
                "NVRTC failed with code %d, so its installation may be incomplete: %s", result,
                text_string(log));
}

static bool preprocess(const Nvrtc *nvrtc, void *program, const CompileUnit *unit, Text *options,
                       Products *out, Error *error) {
    text_add_item(options, "-Xcudafe=--preprocess");
    text_add_item(options, "-Xcudafe=--output=%s/listing", unit->folder);
    bool ok = compile(nvrtc, program, unit, options, &out->log, error);
    return (unit_read(unit, "listing", &out->listing) && ok && out->listing.length > 0) ||
           (ok && FAIL(error, ERROR_FAILED, "NVRTC did not preprocess %s", unit->file->path));
}

// As files, they come after the user's headers of the same names.
static bool write_standard_headers(const CompileUnit *unit, Error *error) {
    bool ok = unit_make_folder(unit, STANDARD_FOLDER, error);
    for (size_t i = 0; ok && i < STANDARD_HEADERS; i++) {
        ok = unit_write(unit, label_of(STANDARD_FOLDER "/%s", standard_headers[i].name).text,
                        standard_headers[i].text, error);
    }
    return ok;
}

// The program's name says where quoted includes are looked for first.
static bool create(const Nvrtc *nvrtc, const CompileUnit *unit, void **program, Error *error) {
    Text name = {0};
    say_folder(unit->file, &name);
    text_put(&name, "/" MADE_UP ".cu");
    bool ok = (!name.failed || FAIL_NO_MEMORY(error)) &&
              (nvrtc->create(program, unit->text, name.data, 0, NULL, NULL) == 0 ||
               FAIL(error, ERROR_UNAVAILABLE, "NVRTC would not take the source"));
    text_free(&name);
    return ok;
}

static bool choose_target(const Nvrtc *nvrtc, const CompileUnit *unit, int *target, Error *error) {
    int known[MAX_ARCHITECTURES];
    int count = 0;
    return ((nvrtc->count_architectures(&count) == 0 && count <= MAX_ARCHITECTURES &&
             nvrtc->list_architectures(known) == 0) ||
            FAIL(error, ERROR_UNAVAILABLE, "NVRTC did not list its architectures")) &&
           unit_choose_target(unit, "NVRTC", known, (size_t)count, target, error);
}

bool nvrtc_run(const CompileUnit *unit, Products *out, Error *error) {
    Nvrtc nvrtc;
    void *program = NULL;
    int target = 0;
    if (!load(unit->nvrtc, &nvrtc, error) || !choose_target(&nvrtc, unit, &target, error) ||
        !write_standard_headers(unit, error) || !create(&nvrtc, unit, &program, error)) {
        return false;
    }
    bool native = unit_is_native(unit, target);
    Text options = {0};
    unit_add_options(unit, target, &options);
    text_add_item(&options, "-default-device");
    add_folders(&nvrtc, unit, &options, &out->toolkit);
    bool ok = unit->only_preprocess
                  ? preprocess(&nvrtc, program, unit, &options, out, error)
                  : compile(&nvrtc, program, unit, &options, &out->log, error) &&
                        fetch_text(&nvrtc.ptx, program, &out->code.ptx, error) &&
                        (native ? fetch(&nvrtc.cubin, program, &out->code.image, error)
                                : fetch_text(&nvrtc.ptx, program, &out->code.image, error));
    text_free(&options);
    return (nvrtc.destroy(&program) == 0 ||
            FAIL(error, ERROR_FAILED, "nvrtcDestroyProgram failed")) &&
           ok;
}
