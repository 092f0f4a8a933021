#include "report/charts.h"

#include "record/catalogue.h"
#include "record/overlap.h"

#include <math.h>

enum { LABEL_WIDTH = 68, TITLE_HEIGHT = 26, LANE_HEIGHT = 20, SPACE_BELOW = 8 };

// In a lane with more spans than this, those too close to tell apart are drawn as one.
enum { MOST_SEPARATE_SPANS = 300 };

static void draw_span(Svg *svg, const Scale *scale, const Result *result, const Span *span,
                      size_t merged) {
    double length_s = span->end_s - span->start_s;
    Label what = merged > 1 ? label_of("%zu spans", merged) : label_of("stream %zu", span->stream);
    Label size = {""};
    if (span->bytes > 0) {
        size = label_of(", %s at %s GB/s", format_bytes(span->bytes).text,
                        format_rate((double)span->bytes, length_s).text);
    }
    Label tip =
        label_of("%s, %s: %s from %s%s", lane_names[span->lane], what.text,
                 format_seconds(length_s).text, format_seconds(span->start_s).text, size.text);
    double x = scale_x(scale, span->start_s);
    double width = scale_x(scale, span->end_s) - x;
    // A hairline between neighbours shows the chunks; a minimum keeps short kernels in sight.
    Box box = {x, svg->y + 2, fmax(width - fmin(0.6, width / 10), 0.4), LANE_HEIGHT - 4};
    svg_rect(svg, box, strategy_info(result->strategy)->colour, 1, tip.text);
}

static size_t spans_in_lane(const Trace *trace, Lane lane) {
    size_t count = 0;
    for (size_t i = 0; i < trace->span_count; i++) {
        count += trace->spans[i].lane == lane;
    }
    return count;
}

static void draw_lane(Svg *svg, const Scale *scale, const Result *result, Lane lane) {
    const Trace *trace = &result->trace;
    double pixel_s = scale->length / (scale->right - scale->left);
    bool merging = spans_in_lane(trace, lane) > MOST_SEPARATE_SPANS;
    Span pending = {0};
    size_t merged = 0;
    for (const Span *span = trace->spans; span < trace->spans + trace->span_count; span++) {
        if (span->lane != lane) {
            continue;
        }
        if (merged > 0 && merging && span->start_s >= pending.start_s &&
            span->start_s < pending.end_s + pixel_s / 10) {
            pending.end_s = fmax(pending.end_s, span->end_s);
            pending.bytes += span->bytes;
            merged++;
            continue;
        }
        if (merged > 0) {
            draw_span(svg, scale, result, &pending, merged);
        }
        pending = *span;
        merged = 1;
    }
    if (merged > 0) {
        draw_span(svg, scale, result, &pending, merged);
    }
}

static void draw_trace(Svg *svg, const Scale *scale, const Result *result) {
    Label title =
        label_of("%.40s: %s%s", result->strategy, format_seconds(result->trace.run_s).text,
                 result->trace.source == TRACED_EVENTS ? " (from events)" : "");
    svg->y += TITLE_HEIGHT;
    svg_text(svg, 0, svg->y - 7, "bold halo", title.text);
    double end = scale_x(scale, result->trace.run_s);
    svg_line(svg, end, svg->y, end, svg->y + LANE_COUNT * LANE_HEIGHT, "dashed");
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        const char *gap = lane_gap(result, lane);
        svg_text(svg, LABEL_WIDTH - 8, svg->y + 14, "soft end", lane_names[lane]);
        if (gap) {
            svg_text(svg, scale->left + 4, svg->y + 14, "soft halo", gap);
        } else {
            draw_lane(svg, scale, result, lane);
        }
        svg->y += LANE_HEIGHT;
    }
    svg->y += SPACE_BELOW;
}

void draw_timeline(Svg *svg, const void *subject) {
    const CaseView *view = subject;
    const Result *end = view->one->results + view->one->result_count;
    double height = 0;
    for (const Result *result = view->one->results; result < end; result++) {
        if (result->trace.source != NOT_TRACED) {
            height += TITLE_HEIGHT + LANE_COUNT * LANE_HEIGHT + SPACE_BELOW;
        }
    }
    svg_heading(svg, "When each engine was busy", case_subtitle(view).text,
                view->record->simulated);
    Scale scale = {LABEL_WIDTH, svg->width - 10, fmax(timeline_length(view->one), SHORTEST_AXIS_S)};
    double bottom = svg_time_axis(svg, &scale, height, "time from the start of the run");
    for (const Result *result = view->one->results; result < end; result++) {
        if (result->trace.source != NOT_TRACED) {
            draw_trace(svg, &scale, result);
        }
    }
    svg->y = bottom;
}
