#include "compiler/child/unit.h"

#include "base/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { USUAL_ARCHITECTURE = 90, MAX_MESSAGES = 3 };

void products_free(Products *products) {
    text_free(&products->log);
    text_free(&products->listing);
    text_free(&products->toolkit);
    text_free(&products->code.ptx);
    text_free(&products->code.image);
}

UnitPath unit_path(const CompileUnit *unit, const char *name) {
    UnitPath path;
    return snprintf(path.text, PATH_MAX, "%s/%s", unit->folder, name) < PATH_MAX ? path
                                                                                 : (UnitPath){0};
}

static bool fail_to_write(const CompileUnit *unit, Error *error) {
    return FAIL(error, ERROR_UNAVAILABLE,
                "the compiler's files could not be written in %.400s: %s; set TMPDIR to another "
                "place",
                unit->folder, strerror(errno));
}

bool unit_read(const CompileUnit *unit, const char *name, Text *out) {
    return read_file(unit_path(unit, name).text, MAX_PRODUCT_BYTES, out) && !out->failed;
}

bool unit_write(const CompileUnit *unit, const char *name, const char *text, Error *error) {
    FILE *file = fopen(unit_path(unit, name).text, "we");
    bool ok = file && fputs(text, file) >= 0;
    return (file && fclose(file) == 0 && ok) || fail_to_write(unit, error);
}

bool unit_make_folder(const CompileUnit *unit, const char *name, Error *error) {
    return mkdir(unit_path(unit, name).text, 0700) == 0 || errno == EEXIST ||
           fail_to_write(unit, error);
}

bool unit_link(const CompileUnit *unit, const char *name, const char *target, Error *error) {
    return symlink(target, unit_path(unit, name).text) == 0 || errno == EEXIST ||
           fail_to_write(unit, error);
}

void unit_add_options(const CompileUnit *unit, int target, Text *options) {
    text_add_item(options, "-std=c++17");
    text_add_item(options, "-w");
    text_add_item(options, "-arch=%s_%d", unit_is_native(unit, target) ? "sm" : "compute", target);
    // The compilers must know this one macro before they read the text.
    bool drops_assertions = false;
    for (size_t i = 0; i < unit->file->macros.count; i++) {
        const char *macro = unit->file->macros.items[i];
        drops_assertions |= has_word(" NDEBUG ", macro, strcspn(macro, "="));
    }
    if (drops_assertions) {
        text_add_item(options, "-DNDEBUG");
    }
}

bool unit_choose_target(const CompileUnit *unit, const char *compiler, const int *known,
                        size_t count, int *target, Error *error) {
    int wanted = unit->architecture ? unit->architecture : USUAL_ARCHITECTURE;
    *target = 0;
    for (size_t i = 0; i < count; i++) {
        *target = known[i] <= wanted && known[i] > *target ? known[i] : *target;
    }
    return *target > 0 ||
           FAIL(error, ERROR_UNAVAILABLE,
                "this %s does not compile for GPUs of compute capability %d.%d; use that of an "
                "older CUDA",
                compiler, wanted / 10, wanted % 10);
}

bool unit_is_native(const CompileUnit *unit, int target) {
    return unit->architecture == 0 || unit->architecture == target;
}

// The log quotes the source under each message, which one line has no room for.
static size_t say_mistakes(const Text *log, Text *messages) {
    size_t count = 0;
    for (const char *line = text_string(log); *line;
         line += strcspn(line, "\n"), line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        bool is_mistake = line[0] != ' ' && memchr(line, ':', length) &&
                          (memmem(line, length, " error", strlen(" error")) ||
                           memmem(line, length, " fatal ", strlen(" fatal "))) &&
                          !memmem(line, length, " detected in ", strlen(" detected in "));
        if (is_mistake && count++ < MAX_MESSAGES) {
            text_add(messages, "%s%.*s", count > 1 ? "; " : "", (int)length, line);
        }
    }
    return count;
}

bool log_has_mistakes(const Text *log) {
    Text messages = {0};
    size_t count = say_mistakes(log, &messages);
    text_free(&messages);
    return count > 0;
}

bool log_report_mistakes(const Text *log, Error *error) {
    Text messages = {0};
    size_t count = say_mistakes(log, &messages);
    error_set(error, ERROR_USAGE, "%s", text_string(count ? &messages : log));
    text_free(&messages);
    return false;
}
