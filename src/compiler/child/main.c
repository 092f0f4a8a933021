// memstrat-compile, which answers one request of the library's. A compiler that sets signal
// handlers, crashes or never ends does so here, and not in the user's program.
#include "base/files.h"
#include "compiler/child/supervisor.h"
#include "compiler/child/unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SECONDS_VARIABLE "MEMSTRAT_COMPILE_SECONDS"
#define GIB_VARIABLE "MEMSTRAT_COMPILE_GIB"
// Preprocessing gets only a part of each limit, as real files need far less for it.
enum { MAX_SECONDS = 60, MAX_GIB = 4, PREPROCESSING_PARTS = 4 };

typedef struct {
    CompileRequest request;
    Text input;
    const char **strings;
    SourceFile file;
    FILE *replies;
} CompileTask;

static bool read_task(CompileTask *task) {
    const CompileRequest *request = &task->request;
    Text *input = &task->input;
    if (isatty(STDIN_FILENO) || !read_all(STDIN_FILENO, MAX_PRODUCT_BYTES, input) ||
        input->failed || input->length < sizeof *request ||
        strcmp(input->data, MEMSTRAT_VERSION) != 0) {
        return false;
    }
    memcpy(&task->request, input->data, sizeof *request);
    size_t count = STRINGS_BEFORE_FOLDERS + request->folder_count + request->macro_count;
    task->strings = calloc(count, sizeof *task->strings);
    size_t found = 0;
    for (size_t at = sizeof *request; task->strings && found < count && at < input->length;
         at += strlen(input->data + at) + 1) {
        task->strings[found++] = input->data + at;
    }
    if (found < STRINGS_BEFORE_FOLDERS || found < count) {
        return false;
    }
    // The compilers take a carriage return by itself for a line's end only in some places.
    for (char *at = strchr(task->strings[2], '\r'); at; at = strchr(at + 1, '\r')) {
        *at = is_line_end(at) ? '\n' : '\r';
    }
    const char *const *folders = task->strings + STRINGS_BEFORE_FOLDERS;
    task->file = (SourceFile){task->strings[1],
                              task->strings[2],
                              {folders, request->folder_count},
                              {folders + request->folder_count, request->macro_count}};
    return true;
}

// It replaces whatever a worker had begun to write.
static bool send_reply(FILE *replies, CompileReply *reply, const Text *first, const Text *second) {
    reply->lengths[0] = first->length;
    reply->lengths[1] = second->length;
    return fseek(replies, 0, SEEK_SET) == 0 && ftruncate(fileno(replies), 0) == 0 &&
           fwrite(reply, sizeof *reply, 1, replies) == 1 &&
           fwrite(text_string(first), 1, first->length, replies) == first->length &&
           fwrite(text_string(second), 1, second->length, replies) == second->length &&
           fflush(replies) == 0;
}

// The process ends right afterwards, so nothing is freed.
static bool work(const void *context, const char *folder) {
    const CompileTask *task = context;
    CompileUnit unit = {.file = &task->file,
                        .nvrtc = task->strings[0],
                        .folder = folder,
                        .architecture = task->request.architecture};
    CompileReply reply = {0};
    Preprocessed listing = {0};
    Compiled code = {0};
    if (task->request.only_preprocess && driver_preprocess(unit, &listing, &reply.error)) {
        reply.compiler = listing.compiler;
        reply.hash = listing.hash;
        return send_reply(task->replies, &reply, &listing.text, &(Text){0});
    }
    if (!task->request.only_preprocess &&
        driver_compile(unit, task->request.compiler, task->strings[3], &code, &reply.error)) {
        return send_reply(task->replies, &reply, &code.ptx, &code.image);
    }
    return send_reply(task->replies, &reply, &(Text){0}, &(Text){0});
}

static bool read_limit(const char *variable, double *limit, Error *error) {
    const char *text = getenv(variable);
    if (!text || !text[0]) {
        return true;
    }
    char *end = NULL;
    *limit = strtod(text, &end);
    return (!*end && *limit > 0) ||
           FAIL(error, ERROR_USAGE, "%s must be a number above 0, not '%.60s'", variable, text);
}

static bool work_within_limits(const CompileTask *task, Error *error) {
    bool is_early = task->request.only_preprocess;
    double parts = is_early ? PREPROCESSING_PARTS : 1;
    double seconds = MAX_SECONDS;
    double gib = MAX_GIB;
    WorkOutcome outcome = CRASHED;
    if (!read_limit(SECONDS_VARIABLE, &seconds, error) || !read_limit(GIB_VARIABLE, &gib, error) ||
        !supervise(work, task, (Limits){seconds / parts, gib / parts * GIB}, task->request.caller,
                   &outcome, error)) {
        return false;
    }
    if (outcome == OUT_OF_TIME || outcome == OUT_OF_MEMORY) {
        bool is_time = outcome == OUT_OF_TIME;
        return FAIL(error, ERROR_USAGE,
                    "%.400s: %s it takes more than %g %s; look for %s, or raise %s from %g",
                    task->file.path, is_early ? "preprocessing" : "compiling",
                    (is_time ? seconds : gib) / parts, is_time ? "s" : "GiB of memory",
                    is_early ? "a macro or an include that multiplies itself"
                             : "a template that multiplies itself or a huge array with values",
                    is_time ? SECONDS_VARIABLE : GIB_VARIABLE, is_time ? seconds : gib);
    }
    return (outcome != STOPPED || FAIL(error, ERROR_STOPPED, "interrupted while compiling")) &&
           (outcome != CRASHED ||
            FAIL(error, ERROR_FAILED,
                 "%.400s: the compiler crashed or was killed; look for code that is nested very "
                 "deeply, and check that the machine has memory to spare",
                 task->file.path));
}

int main(void) {
    CompileTask task = {0};
    CompileReply failure = {0};
    bool ok = read_task(&task);
    if (!ok) {
        fputs("memstrat-compile is a part of memstrat " MEMSTRAT_VERSION ", which starts it\n",
              stderr);
    }
    // Nothing that a compiler prints may get into the reply.
    task.replies = ok ? fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w") : NULL;
    ok = task.replies && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0 &&
         (work_within_limits(&task, &failure.error) ||
          send_reply(task.replies, &failure, &(Text){0}, &(Text){0}));
    ok = task.replies && fclose(task.replies) == 0 && ok;
    free((void *)task.strings);
    text_free(&task.input);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
