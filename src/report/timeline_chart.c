// The traces of a case, on one time axis so that their lengths can be compared.
#include "report/charts.h"

#include "results/overlap.h"

#include <math.h>
#include <stdlib.h>

enum { LABEL_WIDTH = 68, TITLE_HEIGHT = 19, LANE_HEIGHT = 15, SPACE_BELOW = 3 };

// In a lane with more spans than this, those too close to tell apart are drawn as one.
enum { MAX_SEPARATE_SPANS = 600 };

// Tol's set for colour-blind readers. The driver's migrations belong to no chunk.
static const char *const chunk_colours[] = {"#4477AA", "#EE6677", "#228833",
                                            "#CCBB44", "#66CCEE", "#AA3377"};
#define MIGRATION_COLOUR "#999999"

typedef struct {
    const Scale *scale;
    const Trace *trace;
    const size_t *chunks;
    size_t chunk_count;
} Drawing;

static void draw_span(Svg *svg, const Drawing *drawing, const Span *span, size_t chunk) {
    double length_s = span->end_s - span->start_s;
    Label what = chunk == NO_CHUNK
                     ? label_of("migration")
                     : label_of("chunk %zu, stream %zu%s", chunk + 1, span->stream,
                                span->by == MOVED_BY_KERNEL ? ", by a copy kernel" : "");
    Label size = {""};
    if (span->bytes > 0) {
        size = label_of(", %s at %s GB/s", format_bytes(span->bytes).text,
                        format_rate((double)span->bytes, length_s).text);
    }
    Label tip =
        label_of("%s, %s: %s from %s%s", lane_names[span->lane], what.text,
                 format_seconds(length_s).text, format_seconds(span->start_s).text, size.text);
    double x = scale_x(drawing->scale, span->start_s);
    // A minimum keeps short kernels in sight.
    Box box = {x, svg->y + 1, fmax(scale_x(drawing->scale, span->end_s) - x, 1), LANE_HEIGHT - 2};
    svg_rect(svg, box,
             chunk == NO_CHUNK ? MIGRATION_COLOUR : chunk_colours[chunk % COUNT_OF(chunk_colours)],
             1, tip.text);
}

// The pieces of one chunk's transfer make one bar, pauses and all.
static void draw_lane(Svg *svg, const Drawing *drawing, Lane lane) {
    const Trace *trace = drawing->trace;
    double pixel_s = drawing->scale->length / (drawing->scale->right - drawing->scale->left);
    Span pending = {0};
    size_t chunk = 0;
    size_t drawn = 0;
    bool open = false;
    for (size_t i = 0; i < trace->span_count; i++) {
        const Span *span = &trace->spans[i];
        if (span->lane != lane) {
            continue;
        }
        bool close = span->start_s < pending.end_s + pixel_s;
        bool same = drawing->chunks[i] == chunk &&
                    (close || (lane == DOWNLOAD && drawing->chunk_count > 1 && chunk != NO_CHUNK));
        if (open && span->start_s >= pending.start_s &&
            (same || (close && drawn > MAX_SEPARATE_SPANS))) {
            pending.end_s = fmax(pending.end_s, span->end_s);
            pending.bytes += span->bytes;
            continue;
        }
        if (open) {
            draw_span(svg, drawing, &pending, chunk);
            drawn++;
        }
        pending = *span;
        chunk = drawing->chunks[i];
        open = true;
    }
    if (open) {
        draw_span(svg, drawing, &pending, chunk);
    }
}

// Returns the number of chunks.
static size_t draw_trace(Svg *svg, const Scale *scale, const Case *one, const Result *result) {
    Drawing drawing = {scale, &result->trace};
    size_t *chunks = chunks_of_spans(one, &result->trace, &drawing.chunk_count);
    drawing.chunks = chunks;
    svg->body.failed |= !chunks;
    Label title =
        label_of("%.40s: %s%s", result->strategy, format_seconds(result->trace.run_s).text,
                 result->trace.source == TRACED_EVENTS ? " (from events)" : "");
    svg->y += TITLE_HEIGHT;
    svg_text(svg, 0, svg->y - 4, "bold", title.text);
    double end = scale_x(scale, result->trace.run_s);
    for (Lane lane = 0; chunks && lane < LANE_COUNT; lane++) {
        Gap gap = lane_gap(result, lane);
        svg_text(svg, LABEL_WIDTH - 8, svg->y + 12, "soft end", lane_names[lane]);
        if (gap) {
            svg_text(svg, scale->left + 4, svg->y + 12, "soft", gap_words[gap]);
        } else {
            svg_grid(svg, scale, svg->y, LANE_HEIGHT);
            svg_line(svg, end, svg->y, end, svg->y + LANE_HEIGHT, "dashed");
            draw_lane(svg, &drawing, lane);
        }
        svg->y += LANE_HEIGHT;
    }
    svg->y += SPACE_BELOW;
    free(chunks);
    return drawing.chunk_count;
}

void draw_timeline(Svg *svg, const void *subject) {
    const CaseView *view = subject;
    svg_heading(svg, "When each engine was busy", case_subtitle(view).text,
                view->record->simulated);
    Scale scale = {LABEL_WIDTH, svg->width - 10, fmax(timeline_length(view->one), MIN_AXIS_S)};
    bool chunked = false;
    bool migrated = false;
    bool drawn = false;
    for (const Result *result = view->one->results;
         result < view->one->results + view->one->result_count; result++) {
        if (result->trace.source != NOT_TRACED) {
            chunked |= draw_trace(svg, &scale, view->one, result) > 1;
            migrated |=
                result->trace.migration.to_gpu_bytes + result->trace.migration.to_host_bytes > 0;
            drawn |= result->trace.span_count > 0;
        }
    }
    svg_time_axis(svg, &scale, "time from the start of the run");
    if (drawn) {
        svg_note(svg, label_of("%s%sA dashed line is the end of a run.",
                               chunked ? "A chunk keeps its colour from upload to download. " : "",
                               migrated ? "Grey is pages that the driver moved. " : "")
                          .text);
    }
}
