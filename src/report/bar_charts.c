// Horizontal bars for one case: medians against the floor, and phases.
#include "report/charts.h"

#include "results/metrics.h"

#include <math.h>
#include <stdlib.h>

enum { NAME_WIDTH = 140, VALUE_WIDTH = 62, BAR_HEIGHT = 16 };

// The axis ends at about this many times the typical time, and longer bars are broken off.
#define MAX_BAR_WIDTH 2.5

static Scale scale_for(const Svg *svg, double length_s) {
    return (Scale){svg->narrow ? 4 : NAME_WIDTH, svg->width - VALUE_WIDTH,
                   fmax(length_s, MIN_AXIS_S)};
}

// Names the next row, above its bar on a narrow screen, and returns the top of the bar. The values
// have a column of their own, where no line goes.
static double begin_row(Svg *svg, const Scale *scale, const char *name, double seconds) {
    svg->y += svg->narrow ? 40 : 26;
    double top = svg->y - BAR_HEIGHT - 5;
    if (svg->narrow) {
        svg_text(svg, 4, top - 7, "", name);
    } else {
        svg_text(svg, NAME_WIDTH - 8, top + 12, "end", name);
    }
    svg_grid(svg, scale, top - (svg->narrow ? 2 : 5), BAR_HEIGHT + (svg->narrow ? 4 : 10));
    svg_text(svg, svg->width, top + 12, "end", format_seconds(seconds).text);
    return top;
}

static void draw_bar(Svg *svg, const Scale *scale, const Case *one, const Result *result) {
    double top = begin_row(svg, scale, result->strategy, result->time.median);
    Label tip =
        label_of("%.40s: %s, %s %s, %s", result->strategy, format_seconds(result->time.median).text,
                 result_has_interval(result) ? "95% interval" : "range",
                 format_seconds_range(result->time.low, result->time.high).text,
                 format_count(result->sample_count, "run").text);
    Box bar = {scale->left, top, fmax(1, scale_x(scale, result->time.median) - scale->left),
               BAR_HEIGHT};
    svg_rect(svg, bar, strategy_info(result->strategy)->colour, 1, tip.text);
    double low = scale_x(scale, result->time.low);
    double high = scale_x(scale, result->time.high);
    if (result->time.median > scale->length) {
        svg_line(svg, scale->right - 22, top + BAR_HEIGHT + 1, scale->right - 16, top - 1, "gap");
        svg_line(svg, scale->right - 16, top + BAR_HEIGHT + 1, scale->right - 10, top - 1, "gap");
    } else {
        svg_line(svg, low, top + 8, high, top + 8, "mark");
        svg_line(svg, low, top + 4, low, top + 12, "mark");
        svg_line(svg, high, top + 4, high, top + 12, "mark");
    }
    double floor_s = result_floor(one, result);
    if (floor_s <= scale->length) {
        svg_line(svg, scale_x(scale, floor_s), top - 3, scale_x(scale, floor_s),
                 top + BAR_HEIGHT + 3, "mark dotted");
    }
}

static int by_median(const void *a, const void *b) {
    return compare_doubles((*(const Result *const *)a)->time.median,
                           (*(const Result *const *)b)->time.median);
}

void draw_bars(Svg *svg, const void *subject) {
    const CaseView *view = subject;
    const Case *one = view->one;
    const Result *sorted[MAX_RESULTS];
    size_t count = 0;
    bool floored = false;
    for (size_t i = 0; i < one->result_count; i++) {
        if (one->results[i].status == STATUS_OK) {
            sorted[count++] = &one->results[i];
            floored |= !isnan(result_floor(one, &one->results[i]));
        }
    }
    qsort(sorted, count, sizeof(const Result *), by_median);
    double length_s = 0;
    double longest_s = 0;
    for (size_t i = 0; i < count; i++) {
        longest_s = sorted[i]->time.median;
        length_s = longest_s <= MAX_BAR_WIDTH * sorted[(count - 1) / 2]->time.median || count <= 2
                       ? fmin(1.3 * longest_s, sorted[i]->time.high)
                       : length_s;
    }
    bool broken = longest_s > 1.2 * length_s;
    Scale scale = scale_for(svg, broken ? 1.2 * length_s : fmax(length_s, longest_s));
    svg_heading(svg, "Median time of a run, with its interval", case_subtitle(view).text,
                view->record->simulated);
    for (size_t i = 0; i < count; i++) {
        draw_bar(svg, &scale, one, sorted[i]);
    }
    svg_time_axis(svg, &scale, "time, lower is better");
    if (floored) {
        svg_note(
            svg,
            label_of("The dotted mark is the floor (%s), the least time that the hardware allows.",
                     format_seconds(case_floor(one)).text)
                .text);
    }
    if (broken) {
        svg_note(svg, "A broken bar goes on beyond the axis.");
    }
}

static double phase_total(const Result *result) {
    return result->phase_s[UPLOAD] + result->phase_s[KERNEL] + result->phase_s[DOWNLOAD];
}

bool has_phases(const Result *result) {
    return result->status == STATUS_OK && !isnan(phase_total(result));
}

static int by_phase_total(const void *a, const void *b) {
    return compare_doubles(phase_total(*(const Result *const *)a),
                           phase_total(*(const Result *const *)b));
}

void draw_phases(Svg *svg, const void *subject) {
    const CaseView *view = subject;
    const Result *sorted[MAX_RESULTS];
    size_t count = 0;
    double longest_s = 0;
    for (size_t i = 0; i < view->one->result_count; i++) {
        if (has_phases(&view->one->results[i])) {
            sorted[count] = &view->one->results[i];
            longest_s = fmax(longest_s, phase_total(sorted[count++]));
        }
    }
    qsort(sorted, count, sizeof(const Result *), by_phase_total);
    svg_heading(svg, "Phases of the strategies that do not overlap", case_subtitle(view).text,
                view->record->simulated);
    Scale scale = scale_for(svg, longest_s);
    for (size_t i = 0; i < count; i++) {
        double top = begin_row(svg, &scale, sorted[i]->strategy, phase_total(sorted[i]));
        double now_s = 0;
        for (Lane lane = 0; lane < LANE_COUNT; lane++) {
            double x = scale_x(&scale, now_s);
            now_s += sorted[i]->phase_s[lane];
            Label tip =
                label_of("%s: %s", lane_names[lane], format_seconds(sorted[i]->phase_s[lane]).text);
            svg_rect(
                svg,
                (Box){x + (lane == DOWNLOAD), top, fmax(1, scale_x(&scale, now_s) - x), BAR_HEIGHT},
                lane_colours[lane], 1, tip.text);
        }
    }
    svg_time_axis(svg, &scale, "time");
    svg_legend(svg, lane_names, lane_colours, LANE_COUNT);
}
