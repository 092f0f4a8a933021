#include "results/overlap.h"

#include "base/strategies.h"
#include "results/metrics.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    double time_s;
    Lane lane;
    int step; // +1 where a span opens, -1 where it closes.
} Edge;

static int by_time(const void *a, const void *b) {
    return compare_doubles(((const Edge *)a)->time_s, ((const Edge *)b)->time_s);
}

static void walk_edges(const Edge *edges, size_t count, Overlap *overlap) {
    long open[LANE_COUNT] = {0};
    double hidden_s = 0;
    double duplex_s = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        open[edges[i].lane] += edges[i].step;
        double length_s = edges[i + 1].time_s - edges[i].time_s;
        int busy_lanes = 0;
        for (Lane lane = 0; lane < LANE_COUNT; lane++) {
            overlap->busy_s[lane] += open[lane] > 0 ? length_s : 0;
            busy_lanes += open[lane] > 0;
        }
        overlap->hidden_s += busy_lanes > 1 ? (busy_lanes - 1) * length_s : 0;
        hidden_s += open[KERNEL] > 0 && busy_lanes > 1 ? length_s : 0;
        duplex_s += open[UPLOAD] > 0 && open[DOWNLOAD] > 0 ? length_s : 0;
    }
    const double *busy = overlap->busy_s;
    overlap->kernel_hidden = hidden_s / busy[KERNEL];
    overlap->duplex = duplex_s / fmin(busy[UPLOAD], busy[DOWNLOAD]);
    overlap->hideable_s = busy[UPLOAD] + busy[KERNEL] + busy[DOWNLOAD] -
                          fmax(busy[UPLOAD], fmax(busy[KERNEL], busy[DOWNLOAD]));
}

bool overlap_of(const Trace *trace, Overlap *overlap) {
    *overlap = (Overlap){0};
    Edge *edges = calloc(2 * trace->span_count + 1, sizeof *edges);
    if (!edges) {
        return false;
    }
    for (size_t i = 0; i < trace->span_count; i++) {
        const Span *span = &trace->spans[i];
        edges[2 * i] = (Edge){span->start_s, span->lane, 1};
        edges[2 * i + 1] = (Edge){span->end_s, span->lane, -1};
        overlap->bytes[span->lane] += (double)span->bytes;
    }
    qsort(edges, 2 * trace->span_count, sizeof *edges, by_time);
    walk_edges(edges, 2 * trace->span_count, overlap);
    free(edges);
    return true;
}

Gap lane_gap(const Result *result, Lane lane) {
    const StrategyInfo *info = strategy_info(result->strategy);
    Direct direct = result->tuning.direct;
    if (result->trace.span_count == 0) {
        return GAP_NOT_TRACED;
    }
    if (result->trace.source == TRACED_EVENTS || lane == KERNEL) {
        return NO_GAP;
    }
    if (info->migrates) {
        return isnan(result->trace.migration.to_gpu_bytes) ? GAP_MIGRATIONS : NO_GAP;
    }
    return info->reads_on_demand || direct == DIRECT_ALL ||
                   (direct == DIRECT_OUTPUTS && lane == DOWNLOAD)
               ? GAP_INSIDE_KERNEL
               : NO_GAP;
}

Obstacle overlap_obstacle(const Record *record, const Case *one, const Result *result,
                          const Overlap *overlap) {
    const StrategyInfo *info = strategy_info(result->strategy);
    if (lane_gap(result, UPLOAD) || info->reads_on_demand) {
        return NO_OBSTACLE;
    }
    if (info->serial) {
        return SERIAL_BY_DESIGN;
    }
    bool one_engine = record->device.copy_engines == 1 && result->tuning.copies != BY_KERNEL;
    if (overlap->hidden_s >= overlap->hideable_s / 2) {
        return one_engine ? ONE_COPY_ENGINE : NO_OBSTACLE;
    }
    if (record->host.launch_blocking) {
        return LAUNCHES_BLOCK;
    }
    if (one->settings.tuning.chunks == 1 && strategy_takes(info, PART_CHUNKS)) {
        return ONE_CHUNK_ASKED;
    }
    if (result->tuning.streams == 1 && result->tuning.chunks != 1 &&
        result->tuning.schedule != TWO_WAY) {
        return ONE_STREAM;
    }
    if (record->device.copy_engines == 0 || one_engine) {
        return one_engine ? ONE_COPY_ENGINE : NO_COPY_ENGINE;
    }
    if (result->tuning.chunks == 1 || case_floor(one) < 20 * one->link.latency_s) {
        return TOO_SMALL;
    }
    return info->memory == PAGEABLE_MEMORY && !info->pins_in_place ? WAITS_FOR_HOST
                                                                   : TOO_FEW_CHUNKS;
}
