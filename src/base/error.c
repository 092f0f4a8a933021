#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(Error *error, ErrorKind kind, const char *format, ...) {
    bool replaces = error->kind == ERROR_NONE ||
                    (error->kind == ERROR_UNAVAILABLE && kind == ERROR_FAILED) ||
                    (error->kind != ERROR_STICKY && kind == ERROR_STICKY);
    if (!replaces) {
        return;
    }
    error->kind = kind;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
}
