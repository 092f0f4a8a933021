// Reads one trace, an event at a time, and trusts nothing in it.
#pragma once

#include "base/error.h"
#include "base/events.h"

#include <stdio.h>

// A larger number of bytes in one event is taken for damage.
enum { EVENT_BYTES_BITS = 44 };

typedef struct {
    FILE *file;
    bool has_started;
    bool has_ended;  // It had an EVENT_END.
    bool is_damaged; // Reading stopped at something that is not a whole event.
    char text[MAX_EVENT_TEXT + sizeof(Event)]; // Of the last event that has one.
} TraceReader;

// The caller closes `file`.
bool trace_open(TraceReader *reader, const char *path, Error *error);
// False at the end of the file, or at damage.
bool trace_read(TraceReader *reader, Event *event);
