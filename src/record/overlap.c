#include "record/overlap.h"

#include "record/catalogue.h"
#include "record/metrics.h"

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
        overlap->saved_s += busy_lanes > 1 ? (busy_lanes - 1) * length_s : 0;
        hidden_s += open[KERNEL] > 0 && busy_lanes > 1 ? length_s : 0;
        duplex_s += open[UPLOAD] > 0 && open[DOWNLOAD] > 0 ? length_s : 0;
    }
    const double *busy = overlap->busy_s;
    overlap->kernel_hidden = hidden_s / busy[KERNEL];
    overlap->duplex = duplex_s / fmin(busy[UPLOAD], busy[DOWNLOAD]);
    overlap->saveable_s = busy[UPLOAD] + busy[KERNEL] + busy[DOWNLOAD] -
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

const char *lane_gap(const Result *result, Lane lane) {
    unsigned traits = strategy_info(result->strategy)->traits;
    if (result->trace.span_count == 0) {
        return "not traced";
    }
    if (result->trace.source == TRACED_EVENTS || lane == KERNEL) {
        return NULL;
    }
    if (traits & MIGRATES) {
        return "managed migrations: not traced";
    }
    return traits & ON_DEMAND ? "done by the kernel: not traced" : NULL;
}

const char *overlap_obstacle(const Record *record, const Case *one, const Result *result,
                             const Overlap *overlap) {
    if (lane_gap(result, UPLOAD)) {
        return NULL;
    }
    if (strategy_is(result->strategy, SERIAL)) {
        return "it is serial by design: each phase waits for the one before";
    }
    bool little = overlap->saved_s < overlap->saveable_s / 2;
    bool one_engine = record->device.copy_engines == 1;
    if (!little) {
        return one_engine ? "the GPU has one copy engine, so the two directions take turns" : NULL;
    }
    if (record->host.launch_blocking) {
        return "CUDA_LAUNCH_BLOCKING was set, which makes every launch wait";
    }
    if (one->settings.plan.chunks == 1 && strategy_is(result->strategy, PLANNED)) {
        return "one chunk leaves nothing to overlap with";
    }
    if (result->plan.streams == 1 && result->plan.chunks != 1) {
        return "one stream runs everything in order";
    }
    if (record->device.copy_engines == 0) {
        return "the GPU has no copy engine that can work beside a kernel";
    }
    if (one_engine) {
        return "the GPU has one copy engine, so the two directions take turns";
    }
    if (result->plan.chunks == 1 || case_floor(one) < 20 * one->limits.latency_s) {
        return "the data is too small: launch latency outweighs what streams could hide";
    }
    if (strategy_is(result->strategy, MALLOC_DATA)) {
        return "the engines wait for the host threads that copy to and from the ring";
    }
    return "the chunks are too few, or too short to keep the engines busy";
}
