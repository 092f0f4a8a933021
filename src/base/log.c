#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool log_is_on(const char *topic) {
    for (const char *at = getenv("MEMSTRAT_LOG"); at && *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        if (length == strlen(topic) && strncmp(at, topic, length) == 0) {
            return true;
        }
        at += length;
    }
    return false;
}

// In one write, so that the lines of several threads or ranks do not mix.
void log_write(const char *topic, const char *format, ...) {
    char line[1000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "memstrat %s: %s\n", topic, line);
}
