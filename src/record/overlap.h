// What a trace says about overlap. docs/timeline.md defines each figure.
#pragma once

#include "record/record.h"

typedef struct {
    double busy_s[LANE_COUNT]; // Time with at least one span open, so never more than the run.
    double bytes[LANE_COUNT];
    double kernel_hidden; // Share of kernel time during which a copy ran.
    double duplex;        // Share of the shorter copy direction during which the other ran.
    double saved_s;       // Against doing the same work one lane after another.
    double saveable_s;    // If everything hid behind the busiest lane.
} Overlap;

// False if memory ran out.
bool overlap_of(const Trace *trace, Overlap *overlap);

// Why the trace has no spans for a lane that may well have been busy, or NULL if it is complete.
const char *lane_gap(const Result *result, Lane lane);
// Why there is little overlap, or NULL if there is plenty or the trace cannot tell.
const char *overlap_obstacle(const Record *record, const Case *one, const Result *result,
                             const Overlap *overlap);
