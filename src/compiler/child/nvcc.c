// nvcc hands its arguments to a shell. So none of them comes from the user: the macros are in the
// text, and the folders are reached through links.
#include "compiler/child/nvcc.h"

#include "base/format.h"
#include "base/tool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// The source lies this deep, so that an include of "../x.h" finds nobody else's temporary file.
#define DEEP "_/_/_/_/_/_/_/_/_/_/_/_/"
#define SOURCE DEEP MADE_UP ".cu"
enum { MAX_ARCHITECTURES = 256 };

typedef struct {
    const Unit *unit;
    const char *nvcc;
    Text path;      // What `inside` last gave.
    Text arguments; // Each ends in a zero.
} Job;

static const char *inside(Job *job, const char *name) {
    text_clear(&job->path);
    text_add(&job->path, "%s/%s", job->unit->folder, name);
    return job->path.failed ? "" : job->path.data;
}

static void add(Job *job, const char *argument) {
    text_append(&job->arguments, argument, strlen(argument) + 1);
}

// Runs nvcc with the arguments so far, and returns an errno.
static int run(Job *job, bool *failed, Text *log) {
    Text temporary = {0};
    text_add(&temporary, "TMPDIR=%s", job->unit->folder);
    const char **arguments = calloc(job->arguments.length + 2, sizeof *arguments);
    const char **environment =
        environment_with((const char *const[]){temporary.data, "LC_ALL=C", NULL});
    int result = ENOMEM;
    int status = 0;
    if (arguments && environment && !temporary.failed && !job->arguments.failed) {
        size_t count = 0;
        arguments[count++] = job->nvcc;
        for (size_t at = 0; at < job->arguments.length; at += strlen(arguments[count++]) + 1) {
            arguments[count] = job->arguments.data + at;
        }
        Tool tool = {arguments, environment, .keeps_errors = true, .limit = MAX_PRODUCT_BYTES};
        result = tool_run(&tool, log, &status);
    }
    *failed = result != 0 || status != 0;
    text_clear(&job->arguments);
    free((void *)environment);
    free((void *)arguments);
    text_free(&temporary);
    return result;
}

static bool find_nvcc_and_target(Job *job, int *target, Error *error) {
    static const char *const places[] = {"nvcc", (MEMSTRAT_TOOLKIT_FOLDER "/../bin/nvcc"),
                                         (MEMSTRAT_TOOLKIT_FOLDER "/../../../bin/nvcc"),
                                         "/usr/local/cuda/bin/nvcc"};
    const char *chosen = getenv("CUDACXX");
    chosen = chosen && chosen[0] ? chosen : NULL;
    Text list = {0};
    bool failed = false;
    int result = ENOENT;
    for (size_t i = 0; result != 0 && i < (chosen ? 1 : COUNT_OF(places)); i++) {
        add(job, "--list-gpu-arch");
        job->nvcc = chosen ? chosen : places[i];
        result = run(job, &failed, &list);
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
                                 job->nvcc, text_string(&list))) &&
              unit_choose_target(job->unit, "nvcc", known, count, target, error);
    text_free(&list);
    return ok;
}

// The first is the file's own folder, and the others are those of -I.
static void say_linked_folder(const Job *job, size_t index, Text *out) {
    if (index == 0) {
        say_folder(job->unit->file, out);
    } else {
        text_put(out, job->unit->file->folders.items[index - 1]);
    }
}

static bool lay_out(Job *job, Error *error) {
    const Unit *unit = job->unit;
    bool ok = true;
    for (size_t length = 2; ok && length <= strlen(DEEP); length += 2) {
        ok = unit_make_folder(unit, label_of("%.*s", (int)length, DEEP).text, error);
    }
    ok = ok && unit_write(unit, SOURCE, unit->text, error);
    for (size_t i = 0; ok && i <= unit->file->folders.count; i++) {
        Text folder = {0};
        say_linked_folder(job, i, &folder);
        char *real = realpath(text_string(&folder), NULL);
        if (real) {
            ok = unit_link(unit, label_of("%zu", i).text, real, error);
            text_put(&job->arguments, i ? "-I" : "-Xcompiler=-iquote");
            add(job, inside(job, label_of("%zu", i).text));
        }
        free(real);
        text_free(&folder);
    }
    return ok;
}

// Gives the folders the names that the user knows.
static void undo_links(Job *job, Text *text, bool is_quoted) {
    Text plain = {.failed = text->failed};
    const char *prefix = inside(job, "");
    const char *rest = text_string(text);
    for (const char *at = strstr(rest, prefix); at && *prefix; at = strstr(at + 1, prefix)) {
        char *end = NULL;
        size_t index = strtoul(at + strlen(prefix), &end, 10);
        if (end > at + strlen(prefix) && *end == '/' && index <= job->unit->file->folders.count) {
            Text folder = {0};
            say_linked_folder(job, index, &folder);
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
        text_append(out, quote + 1, (size_t)(end - quote - 1));
        text_append(out, "", 1);
    }
}

static void add_common_options(Job *job, int target) {
    const char *host_compiler = getenv("CUDAHOSTCXX");
    if (host_compiler && host_compiler[0]) {
        add(job, "-ccbin");
        add(job, host_compiler);
    }
    add(job, "-std=c++17");
    add(job, "-w");
    add(job, "--expt-relaxed-constexpr");
    add(job, "--extended-lambda");
    add(job,
        label_of("-arch=%s_%d", unit_is_native(job->unit, target) ? "sm" : "compute", target).text);
}

// An nvcc that fails even on an empty file is at fault, and not the user's.
static bool takes_an_empty_file(Job *job, int target, Error *error) {
    if (!unit_write(job->unit, "empty.cu", "", error)) {
        return false;
    }
    add_common_options(job, target);
    add(job, "-E");
    add(job, "-o");
    add(job, inside(job, "empty.ii"));
    add(job, inside(job, "empty.cu"));
    Text log = {0};
    bool failed = false;
    int result = run(job, &failed, &log);
    if (failed) {
        error_set(error, ERROR_UNAVAILABLE,
                  "%.200s failed; it needs a g++ that it supports, which CUDAHOSTCXX can name: %s",
                  job->nvcc, result ? strerror(result) : text_string(&log));
    }
    text_free(&log);
    return !failed;
}

static bool compile(Job *job, int target, Products *out, Error *error) {
    const Unit *unit = job->unit;
    bool native = unit_is_native(unit, target);
    const char *product = unit->only_preprocess ? "listing" : native ? "code" : MADE_UP ".ptx";
    add_common_options(job, target);
    if (unit_drops_assertions(unit)) {
        add(job, "-DNDEBUG");
    }
    add(job, unit->only_preprocess ? "-E" : native ? "-cubin" : "-ptx");
    add(job, "--keep");
    add(job, "--keep-dir");
    add(job, unit->folder);
    add(job, "-o");
    add(job, inside(job, product));
    add(job, inside(job, SOURCE));
    bool failed = false;
    run(job, &failed, &out->log);
    undo_links(job, &out->log, false);
    if (failed) {
        return takes_an_empty_file(job, target, error) && log_report_mistakes(&out->log, error);
    }
    bool ok = unit->only_preprocess ? unit_read(unit, product, &out->listing)
                                    : unit_read(unit, product, &out->code.image) &&
                                          unit_read(unit, MADE_UP ".ptx", &out->code.ptx);
    undo_links(job, &out->listing, true);
    say_toolkit(text_string(&out->listing), &out->toolkit);
    return ok || FAIL(error, ERROR_UNAVAILABLE, "%.200s wrote nothing: %s", job->nvcc,
                      text_string(&out->log));
}

bool nvcc_run(const Unit *unit, Products *out, Error *error) {
    Job job = {.unit = unit};
    int target = 0;
    bool ok = find_nvcc_and_target(&job, &target, error) && lay_out(&job, error) &&
              compile(&job, target, out, error);
    text_free(&job.arguments);
    text_free(&job.path);
    return ok;
}
