// When each copy and kernel really ran, from the GPU's own records.
#pragma once

#include "base/error.h"
#include "record/record.h"

enum { MAX_SPANS = 50000 };

typedef struct {
    Lane lane;
    uint64_t start_ns;
    uint64_t end_ns;
    size_t bytes;
    size_t stream;
} Activity;

typedef struct {
    Activity *items; // The caller's, with room for MAX_SPANS.
    size_t count;
    bool incomplete;
} ActivityLog;

// One log at a time. A false means that tracing is not to be had, and says why.
bool activity_begin(ActivityLog *log, Error *why);
// The time on the clock that activities use.
uint64_t activity_now_ns(void);
// Call with the device idle; the log is complete on return.
void activity_end(ActivityLog *log);

static inline void activity_add(ActivityLog *log, Activity activity) {
    if (log->count < MAX_SPANS) {
        log->items[log->count++] = activity;
    } else {
        log->incomplete = true;
    }
}
