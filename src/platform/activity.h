// When each copy, kernel and migration really ran, from the GPU's own records.
#pragma once

#include "base/device_facts.h"
#include "base/error.h"

enum { MAX_SPANS = 50000 };

typedef struct {
    Lane lane;
    uint64_t start_ns;
    uint64_t end_ns;
    size_t bytes;
    size_t stream;
    Mover mover;
    size_t faults; // If not 0, this is only a count of page faults: the GPU's in the upload lane.
} Activity;

typedef struct {
    Activity *items; // The caller's, with room for MAX_SPANS.
    size_t count;
    bool incomplete;
    bool wants_migrations;
    size_t device;
    bool has_migrations; // They were wanted, and can be traced here.
} ActivityLog;

// One log at a time. A false means that tracing is not to be had, and says why.
bool activity_begin(ActivityLog *log, Error *why);
// The time on the clock that activities use.
uint64_t activity_now_ns(void);
// Call with the device idle; the log is complete on return.
void activity_end(ActivityLog *log);

void activity_add(ActivityLog *log, Activity activity);
// The kernels that copy go in the lanes of their copies.
void activity_add_kernel(ActivityLog *log, const char *name, Activity activity);
