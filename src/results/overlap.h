// What a trace says about overlap. docs/tutorial.md defines each figure.
#pragma once

#include "results/record.h"

typedef struct {
    double busy_s[LANE_COUNT]; // Time with at least one span open, so never more than the run.
    double bytes[LANE_COUNT];
    double kernel_hidden; // Share of kernel time during which a copy ran.
    double duplex;        // Share of the shorter copy direction during which the other ran.
    double hidden_s;      // Busy time that passed beside another lane's.
    double hideable_s;    // If everything hid behind the busiest lane.
} Overlap;

// False if memory ran out.
bool overlap_of(const Trace *trace, Overlap *overlap);

// Why a trace has no spans for a lane that may well have been busy.
typedef enum { NO_GAP, GAP_NOT_TRACED, GAP_MIGRATIONS, GAP_INSIDE_KERNEL } Gap;

Gap lane_gap(const Result *result, Lane lane);

// Why there is little overlap; none if there is plenty or the trace cannot tell.
typedef enum {
    NO_OBSTACLE,
    SERIAL_BY_DESIGN,
    ONE_COPY_ENGINE,
    NO_COPY_ENGINE,
    LAUNCHES_BLOCK,
    ONE_CHUNK_ASKED,
    ONE_STREAM,
    TOO_SMALL,
    WAITS_FOR_HOST,
    TOO_FEW_CHUNKS,
    OBSTACLE_COUNT,
} Obstacle;

Obstacle overlap_obstacle(const Record *record, const Case *one, const Result *result,
                          const Overlap *overlap);

#define NO_CHUNK SIZE_MAX

// Which chunk each span of the trace belongs to, to be freed; NULL without memory. Migrations have
// NO_CHUNK. A trace does not record this, so it is worked out from streams, order and bytes.
size_t *chunks_of_spans(const Case *one, const Trace *trace, size_t *chunk_count);
