// Reads one trace, an event at a time, and trusts nothing in it.
#pragma once

#include "base/common.h"
#include "model/events.h"

#include <stdio.h>

typedef struct {
    FILE *file;
    bool has_started;
    bool has_ended;  // It had an EVENT_END.
    bool is_damaged; // Reading stopped at something that is not a whole event.
    char text[LONGEST_EVENT_TEXT + sizeof(Event)]; // Of the last event that has one.
} TraceReader;

// False at the end of the file, or at damage.
bool trace_read(TraceReader *reader, Event *event);
