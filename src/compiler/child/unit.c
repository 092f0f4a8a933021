#include "compiler/child/unit.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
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

bool read_file(const char *path, size_t limit, Text *out) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = file >= 0 && read_all(file, limit, out) && !out->failed;
    if (file >= 0) {
        close(file);
    }
    return ok;
}

typedef struct {
    char text[PATH_MAX];
} Path;

static Path inside(const Unit *unit, const char *name) {
    Path path;
    return snprintf(path.text, PATH_MAX, "%s/%s", unit->folder, name) < PATH_MAX ? path : (Path){0};
}

static bool fail_to_write(const Unit *unit, Error *error) {
    return FAIL(error, ERROR_UNAVAILABLE,
                "the compiler's files could not be written in %.400s: %s; set TMPDIR to another "
                "place",
                unit->folder, strerror(errno));
}

bool unit_read(const Unit *unit, const char *name, Text *out) {
    return read_file(inside(unit, name).text, MAX_PRODUCT_BYTES, out);
}

bool unit_write(const Unit *unit, const char *name, const char *text, Error *error) {
    FILE *file = fopen(inside(unit, name).text, "we");
    bool ok = file && fputs(text, file) >= 0;
    return (file && fclose(file) == 0 && ok) || fail_to_write(unit, error);
}

bool unit_make_folder(const Unit *unit, const char *name, Error *error) {
    return mkdir(inside(unit, name).text, 0700) == 0 || errno == EEXIST ||
           fail_to_write(unit, error);
}

bool unit_link(const Unit *unit, const char *name, const char *target, Error *error) {
    return symlink(target, inside(unit, name).text) == 0 || errno == EEXIST ||
           fail_to_write(unit, error);
}

bool unit_drops_assertions(const Unit *unit) {
    bool drops = false;
    for (size_t i = 0; i < unit->file->macros.count; i++) {
        const char *macro = unit->file->macros.items[i];
        drops |= strcmp(macro, "NDEBUG") == 0 || strncmp(macro, "NDEBUG=", strlen("NDEBUG=")) == 0;
    }
    return drops;
}

bool unit_choose_target(const Unit *unit, const char *compiler, const int *known, size_t count,
                        int *target, Error *error) {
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

bool unit_is_native(const Unit *unit, int target) {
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
