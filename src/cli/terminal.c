#include "cli/terminal.h"

#include "base/escape.h"
#include "report/describe.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { DEFAULT_COLUMNS = 100 };

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

static size_t columns_of(int file) {
    struct winsize size;
    long asked = variable("COLUMNS") ? strtol(variable("COLUMNS"), NULL, 10) : 0;
    if (asked > 0) {
        return (size_t)asked;
    }
    return ioctl(file, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : DEFAULT_COLUMNS;
}

// From the environment, as memstrat itself always runs in the C locale.
static bool locale_is_utf8(void) {
    static const char *const by_priority[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(by_priority); i++) {
        const char *locale = variable(by_priority[i]);
        if (locale) {
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
        }
    }
    return false;
}

Page terminal_page(void) {
    return terminal_page_for(STDOUT_FILENO);
}

Page terminal_page_for(int file) {
    const char *type = variable("TERM");
    return (Page){
        .kind = TERMINAL_PAGE,
        .columns = columns_of(file),
        .colour = isatty(file) && !variable("NO_COLOR") && type && strcmp(type, "dumb") != 0,
        .unicode = locale_is_utf8(),
    };
}

void complain(const char *program, const char *format, ...) {
    Text raw = {0};
    Text safe = {0};
    text_add(&raw, "%s: ", program);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&raw, format, arguments);
    va_end(arguments);
    escape_terminal(&safe, text_string(&raw));
    fprintf(stderr, "%s\n", raw.failed || safe.failed ? "out of host memory" : text_string(&safe));
    text_free(&raw);
    text_free(&safe);
}

ProgressLine progress_begin(void) {
    return (ProgressLine){.on_terminal = isatty(STDERR_FILENO)};
}

static Label time_left(double seconds) {
    return seconds < 100 ? label_of("%.0f s", ceil(seconds)) : label_of("%.0f min", seconds / 60);
}

void progress_show(void *line, const Progress *progress) {
    ProgressLine *state = line;
    Label where = describe_case(progress->one);
    if (progress->case_count > 1) {
        where = label_of("[%zu/%zu] about %s left: %s", progress->case_index + 1,
                         progress->case_count, time_left(progress->seconds_left).text, where.text);
    }
    if (state->on_terminal) {
        Label text =
            label_of("%s: round %zu of %zu, %s", where.text, progress->round + 1, progress->rounds,
                     progress->strategy ? progress->strategy : "bandwidth");
        size_t length = min_size(strlen(text.text), columns_of(STDERR_FILENO) - 1);
        state->shown = max_size(state->shown, length);
        fprintf(stderr, "\r%-*.*s", (int)state->shown, (int)length, text.text);
    } else if (progress->case_count > 1 && progress->one != state->last_case) {
        fprintf(stderr, "%s\n", where.text);
        state->last_case = progress->one;
    }
}

void progress_end(ProgressLine *line) {
    if (line->shown > 0) {
        fprintf(stderr, "\r%*s\r", (int)line->shown, "");
    }
}
