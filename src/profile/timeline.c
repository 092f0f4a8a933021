// What the GPU did for another program. Lanes are shaded by how busy they were, so the picture has
// the same size however many spans there are.
#include "profile/report.h"

#include "profile/words.h"
#include "report/charts.h"
#include "report/describe.h"

#include <math.h>
#include <stdlib.h>

enum { LABEL_WIDTH = 68, TITLE_HEIGHT = 26, LANE_HEIGHT = 20, SHADES = 4 };
// A timeline with many times this number of spans also gets a close-up of about so many.
enum { CLOSE_UP_SPANS = 24, CROWDED_SPANS = 5 * CLOSE_UP_SPANS };

typedef struct {
    const char *title;
    double from_s;
    Trace trace; // With times from `from_s`.
} Window;

typedef struct {
    const Record *record;
    Window windows[2];
    size_t count;
} Picture;

static void add_window(Page *page, Picture *picture, const char *title, double from_s,
                       double to_s) {
    const Trace *whole = &picture->record->timeline;
    Trace part = {.source = whole->source, .run_s = fmax(to_s - from_s, MIN_AXIS_S)};
    part.spans = calloc(whole->span_count, sizeof *part.spans);
    page->out.failed |= !part.spans;
    for (size_t i = 0; part.spans && i < whole->span_count; i++) {
        Span span = whole->spans[i];
        span.start_s = fmax(span.start_s, from_s) - from_s;
        span.end_s = fmin(span.end_s, to_s) - from_s;
        if (span.start_s <= span.end_s) {
            part.spans[part.span_count++] = span;
        }
    }
    picture->windows[picture->count++] = (Window){title, from_s, part};
}

static Label title_of(const Window *window) {
    return label_of("%s, %s into the run", window->title, format_seconds(window->from_s).text);
}

static int shade_of(double busy) {
    return busy < 1e-9 ? 0 : (int)fmin(SHADES, ceil(SHADES * busy));
}

static void draw_shaded_lane(Svg *svg, const Scale *scale, const Trace *trace, Lane lane) {
    size_t cells = min_size(MAX_COVERED_CELLS, (size_t)(scale->right - scale->left));
    double busy[MAX_COVERED_CELLS + 1] = {0};
    lane_cover(trace, lane, scale->length / (double)cells, cells, busy);
    for (size_t start = 0, end = 0; start < cells; start = end) {
        int shade = shade_of(busy[start]);
        while (end < cells && shade_of(busy[end]) == shade) {
            end++;
        }
        if (shade > 0) {
            Box box = {scale->left + (double)start, svg->y + 2, (double)(end - start),
                       LANE_HEIGHT - 4};
            svg_rect(svg, box, lane_colours[lane], (double)shade / SHADES, NULL);
        }
    }
}

static void draw_picture(Svg *svg, const void *subject) {
    const Picture *picture = subject;
    const Record *record = picture->record;
    svg_heading(
        svg, "When each engine was busy",
        label_of("%s, on %.60s", describe_command(&record->profile).text, device_name(record)).text,
        record->simulated);
    for (const Window *window = picture->windows; window < picture->windows + picture->count;
         window++) {
        Scale scale = {LABEL_WIDTH, svg->width - 10, window->trace.run_s};
        svg->y += TITLE_HEIGHT;
        svg_text(svg, 0, svg->y - 7, "bold", title_of(window).text);
        for (Lane lane = 0; lane < LANE_COUNT; lane++) {
            svg_text(svg, LABEL_WIDTH - 8, svg->y + 14, "soft end", lane_names[lane]);
            svg_grid(svg, &scale, svg->y, LANE_HEIGHT);
            draw_shaded_lane(svg, &scale, &window->trace, lane);
            svg->y += LANE_HEIGHT;
        }
        svg_time_axis(svg, &scale, "time from then");
    }
    svg_note(svg, record->profile.timeline_is_cut
                      ? "Paler is busy for less of the time. The timeline is cut short."
                      : "Paler is busy for less of the time.");
}

void report_profile_timeline(Page *page, const Record *record) {
    const Trace *whole = &record->timeline;
    if (whole->span_count == 0) {
        return;
    }
    double first_s = INFINITY;
    double last_s = 0;
    for (size_t i = 0; i < whole->span_count; i++) {
        first_s = fmin(first_s, whole->spans[i].start_s);
        last_s = fmax(last_s, whole->spans[i].end_s);
    }
    Picture picture = {.record = record};
    add_window(page, &picture, "From the GPU's first work", first_s, last_s);
    if (whole->span_count > CROWDED_SPANS) {
        const Span *middle = &whole->spans[whole->span_count / 2];
        if (middle[CLOSE_UP_SPANS].start_s > middle->start_s) {
            add_window(page, &picture, "A close-up", middle->start_s,
                       middle[CLOSE_UP_SPANS].start_s);
        }
    }
    page_chart(page, "timeline", draw_picture, &picture);
    for (Window *window = picture.windows; window < picture.windows + picture.count; window++) {
        if (page->kind == MARKDOWN_PAGE) {
            page_paragraph(page, PLAIN, "%s:", title_of(window).text);
            put_lanes(page, &(Result){.strategy = "", .trace = window->trace}, window->trace.run_s);
        }
        free(window->trace.spans);
    }
}
