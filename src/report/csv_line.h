// A line of CSV. The same code writes the header and the rows, so the two cannot drift apart.
#pragma once

#include "base/escape.h"

#include <math.h>

typedef struct {
    Text *out;
    bool header;
    size_t column;
} CsvLine;

// True if the caller should go on to write the value.
static inline bool begin_field(CsvLine *line, const char *name, bool known) {
    text_put(line->out, line->column++ ? "," : "");
    text_put(line->out, line->header ? name : "");
    return known && !line->header;
}

static inline void put_text(CsvLine *line, const char *name, const char *text) {
    if (begin_field(line, name, text != NULL)) {
        escape_csv(line->out, text);
    }
}

static inline void put_number(CsvLine *line, const char *name, double value) {
    if (begin_field(line, name, isfinite(value))) {
        text_add(line->out, "%.9g", value);
    }
}

static inline void put_count(CsvLine *line, const char *name, size_t count, bool zero_is_unset) {
    if (begin_field(line, name, count > 0 || !zero_is_unset)) {
        text_add(line->out, "%zu", count);
    }
}

static inline void put_flag(CsvLine *line, const char *name, bool flag) {
    put_text(line, name, flag ? "true" : "false");
}
