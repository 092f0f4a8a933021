// nvcc hands its arguments to a shell. So none of them comes from the user: the macros are in the
// text, and the folders are reached through links.
#include "compiler/child/unit.h"

#include "base/format.h"
#include "base/tool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// The source lies this deep, so that an include of "../x.h" finds nobody else's temporary file.
#define DEEP "_/_/_/_/_/_/_/_/_/_/_/_/"
#define SOURCE DEEP MADE_UP ".cu"

typedef struct {
    const CompileUnit *unit;
    const char *program;
    Text arguments; // A list.
} Nvcc;

static void add(Nvcc *nvcc, const char *argument) {
    text_add_item(&nvcc->arguments, "%s", argument);
}

// Runs the command that has been added so far, and returns an errno.
static int run(Nvcc *nvcc, bool *failed, Text *log) {
    Text temporary = {0};
    text_add(&temporary, "TMPDIR=%s", nvcc->unit->folder);
    const char **arguments = text_items(&nvcc->arguments, &(size_t){0});
    const char **environment =
        environment_with((const char *const[]){temporary.data, "LC_ALL=C", NULL});
    int result = ENOMEM;
    int status = 0;
    if (arguments && environment && !temporary.failed) {
        Tool tool = {arguments, environment, .keeps_errors = true, .limit = MAX_PRODUCT_BYTES};
        result = tool_run(&tool, log, &status);
    }
    *failed = result != 0 || status != 0;
    text_clear(&nvcc->arguments);
    free((void *)environment);
    free((void *)arguments);
    text_free(&temporary);
    return result;
}

static bool find_nvcc_and_target(Nvcc *nvcc, int *target, Error *error) {
    static const char *const places[] = {"nvcc", (MEMSTRAT_TOOLKIT_FOLDER "/../bin/nvcc"),
                                         (MEMSTRAT_TOOLKIT_FOLDER "/../../../bin/nvcc"),
                                         "/usr/local/cuda/bin/nvcc"};
    const char *chosen = getenv("CUDACXX");
    chosen = chosen && chosen[0] ? chosen : NULL;
    Text list = {0};
    bool failed = false;
    int result = ENOENT;
    for (size_t i = 0; result != 0 && i < (chosen ? 1 : COUNT_OF(places)); i++) {
        nvcc->program = chosen ? chosen : places[i];
        add(nvcc, nvcc->program);
        add(nvcc, "--list-gpu-arch");
        result = run(nvcc, &failed, &list);
    }
    int known[MAX_ARCHITECTURES];
    size_t count = 0;
    for (const char *at = strstr(text_string(&list), "compute_"); at && count < COUNT_OF(known);
         at = strstr(at + 1, "compute_")) {
        known[count++] = (int)strtol(at + strlen("compute_"), NULL, 10);
    }
    bool ok = (result == 0 ||
               FAIL(error, ERROR_UNAVAILABLE,
                    "%.200s could not be started (%s); install the CUDA toolkit and g++, and put "
                    "nvcc on the PATH or set CUDACXX to its path",
                    chosen ? chosen : "nvcc", strerror(result))) &&
              (count > 0 || FAIL(error, ERROR_UNAVAILABLE, "%.200s does not work as nvcc: %.400s",
                                 nvcc->program, text_string(&list))) &&
              unit_choose_target(nvcc->unit, "nvcc", known, count, target, error);
    text_free(&list);
    return ok;
}

// The first is the file's own folder, and the others are those of -I.
static void say_linked_folder(const Nvcc *nvcc, size_t index, Text *out) {
    if (index == 0) {
        say_folder(nvcc->unit->file, out);
    } else {
        text_put(out, nvcc->unit->file->folders.items[index - 1]);
    }
}

static bool lay_out(Nvcc *nvcc, Error *error) {
    const CompileUnit *unit = nvcc->unit;
    bool ok = true;
    add(nvcc, nvcc->program);
    for (size_t length = 2; ok && length <= strlen(DEEP); length += 2) {
        ok = unit_make_folder(unit, label_of("%.*s", (int)length, DEEP).text, error);
    }
    ok = ok && unit_write(unit, SOURCE, unit->text, error);
    for (size_t i = 0; ok && i <= unit->file->folders.count; i++) {
        Text folder = {0};
        say_linked_folder(nvcc, i, &folder);
        char *real = realpath(text_string(&folder), NULL);
        if (real) {
            ok = unit_link(unit, label_of("%zu", i).text, real, error);
            text_add_item(&nvcc->arguments, "%s%s/%zu", i ? "-I" : "-Xcompiler=-iquote",
                          unit->folder, i);
        }
        free(real);
        text_free(&folder);
    }
    return ok;
}

// Gives the folders the names that the user knows.
static void undo_links(Nvcc *nvcc, Text *text, bool is_quoted) {
    Text plain = {.failed = text->failed};
    UnitPath own = unit_path(nvcc->unit, "");
    const char *prefix = own.text;
    const char *rest = text_string(text);
    for (const char *at = strstr(rest, prefix); at && *prefix; at = strstr(at + 1, prefix)) {
        char *end = NULL;
        size_t index = strtoul(at + strlen(prefix), &end, 10);
        if (end > at + strlen(prefix) && *end == '/' && index <= nvcc->unit->file->folders.count) {
            Text folder = {0};
            say_linked_folder(nvcc, index, &folder);
            text_append(&plain, rest, (size_t)(at - rest));
            if (is_quoted) {
                say_escaped(text_string(&folder), &plain);
            } else {
                text_put(&plain, text_string(&folder));
            }
            text_free(&folder);
            rest = end;
        }
    }
    text_put(&plain, rest);
    text_free(text);
    *text = plain;
}

// nvcc includes cuda_runtime.h before anything else.
static void say_toolkit(const char *listing, Text *out) {
    const char *end = strstr(listing, "/cuda_runtime.h\"");
    const char *quote = end ? memrchr(listing, '"', (size_t)(end - listing)) : NULL;
    if (quote) {
        text_add_item(out, "%.*s", (int)(end - quote - 1), quote + 1);
    }
}

static void add_common_options(Nvcc *nvcc, int target) {
    const char *host_compiler = getenv("CUDAHOSTCXX");
    if (host_compiler && host_compiler[0]) {
        add(nvcc, "-ccbin");
        add(nvcc, host_compiler);
    }
    unit_add_options(nvcc->unit, target, &nvcc->arguments);
    add(nvcc, "--expt-relaxed-constexpr");
    add(nvcc, "--extended-lambda");
}

// An nvcc that fails even on an empty file is at fault, and not the user's.
static bool takes_an_empty_file(Nvcc *nvcc, int target, Error *error) {
    if (!unit_write(nvcc->unit, "empty.cu", "", error)) {
        return false;
    }
    add(nvcc, nvcc->program);
    add_common_options(nvcc, target);
    add(nvcc, "-E");
    add(nvcc, "-o");
    add(nvcc, unit_path(nvcc->unit, "empty.ii").text);
    add(nvcc, unit_path(nvcc->unit, "empty.cu").text);
    Text log = {0};
    bool failed = false;
    int result = run(nvcc, &failed, &log);
    if (failed) {
        error_set(error, ERROR_UNAVAILABLE,
                  "%.200s failed; it needs a g++ that it supports, which CUDAHOSTCXX can name: %s",
                  nvcc->program, result ? strerror(result) : text_string(&log));
    }
    text_free(&log);
    return !failed;
}

static bool compile(Nvcc *nvcc, int target, Products *out, Error *error) {
    const CompileUnit *unit = nvcc->unit;
    bool native = unit_is_native(unit, target);
    const char *product = unit->only_preprocess ? "listing" : native ? "code" : MADE_UP ".ptx";
    add_common_options(nvcc, target);
    add(nvcc, unit->only_preprocess ? "-E" : native ? "-cubin" : "-ptx");
    add(nvcc, "--keep");
    add(nvcc, "--keep-dir");
    add(nvcc, unit->folder);
    add(nvcc, "-o");
    add(nvcc, unit_path(nvcc->unit, product).text);
    add(nvcc, unit_path(nvcc->unit, SOURCE).text);
    bool failed = false;
    run(nvcc, &failed, &out->log);
    undo_links(nvcc, &out->log, false);
    if (failed) {
        return takes_an_empty_file(nvcc, target, error) && log_report_mistakes(&out->log, error);
    }
    bool ok = unit->only_preprocess ? unit_read(unit, product, &out->listing)
                                    : unit_read(unit, product, &out->code.image) &&
                                          unit_read(unit, MADE_UP ".ptx", &out->code.ptx);
    undo_links(nvcc, &out->listing, true);
    say_toolkit(text_string(&out->listing), &out->toolkit);
    return ok || FAIL(error, ERROR_UNAVAILABLE, "%.200s wrote nothing: %s", nvcc->program,
                      text_string(&out->log));
}

bool nvcc_run(const CompileUnit *unit, Products *out, Error *error) {
    Nvcc nvcc = {.unit = unit};
    int target = 0;
    bool ok = find_nvcc_and_target(&nvcc, &target, error) && lay_out(&nvcc, error) &&
              compile(&nvcc, target, out, error);
    text_free(&nvcc.arguments);
    return ok;
}
