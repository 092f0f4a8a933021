#include "profile/reader.h"

#include <errno.h>
#include <string.h>

static bool read_text(TraceReader *reader, uint64_t length) {
    if (length > MAX_EVENT_TEXT) {
        return false;
    }
    size_t blocks = (length + sizeof(Event) - 1) / sizeof(Event);
    bool is_whole = fread(reader->text, sizeof(Event), blocks, reader->file) == blocks;
    reader->text[length] = '\0';
    return is_whole;
}

static bool read_rest(TraceReader *reader, const Event *event) {
    if (!reader->has_started) {
        reader->has_started = event->kind == EVENT_START && event->address == TRACE_MAGIC;
        return reader->has_started;
    }
    if (event->kind == EVENT_REFUSAL || event->kind == EVENT_DEVICE || event->kind == EVENT_STACK) {
        return read_text(reader, event->bytes);
    }
    if (event->kind == EVENT_END) {
        reader->has_ended = event->id == 0;
    }
    return event->kind > EVENT_START && event->kind < EVENT_KIND_END &&
           event->memory < HOST_KIND_COUNT && event->bytes >> EVENT_BYTES_BITS == 0;
}

bool trace_open(TraceReader *reader, const char *path, Error *error) {
    *reader = (TraceReader){.file = fopen(path, "rbe")};
    return reader->file || FAIL(error, ERROR_FAILED, "cannot read %s: %s", path, strerror(errno));
}

bool trace_read(TraceReader *reader, Event *event) {
    size_t got = fread(event, 1, sizeof *event, reader->file);
    if (got == 0 && feof(reader->file)) {
        return false;
    }
    reader->is_damaged = got < sizeof *event || !read_rest(reader, event);
    return !reader->is_damaged;
}
