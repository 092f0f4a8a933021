// Horizontal bars for one case: medians against the floor, and phases.
#include "report/charts.h"

#include "record/catalogue.h"
#include "record/metrics.h"

#include <math.h>

enum { NAME_WIDTH = 140, VALUE_WIDTH = 58, BAR_HEIGHT = 16 };

// On a narrow screen the name goes above its bar.
static double row_height(const Svg *svg) {
    return svg->narrow ? 38 : 26;
}

static Scale scale_for(const Svg *svg, double length_s) {
    return (Scale){svg->narrow ? 4 : NAME_WIDTH, svg->width - VALUE_WIDTH,
                   fmax(length_s, SHORTEST_AXIS_S)};
}

// Names the next row and returns the top of its bar.
static double begin_row(Svg *svg, const char *name) {
    svg->y += row_height(svg);
    double top = svg->y - BAR_HEIGHT - 5;
    if (svg->narrow) {
        svg_text(svg, 4, top - 4, "halo", name);
    } else {
        svg_text(svg, NAME_WIDTH - 8, top + 12, "end", name);
    }
    return top;
}

static void draw_bar(Svg *svg, const Scale *scale, const Case *one, const Result *result) {
    double top = begin_row(svg, result->strategy);
    if (result->status != STATUS_OK) {
        svg_text(svg, scale->left + 4, top + 12, "soft halo", status_names[result->status]);
        return;
    }
    Label median = format_seconds(result->time.median);
    Label tip = label_of("%.40s: %s, %s %s, %s the floor, %s", result->strategy, median.text,
                         result_has_interval(result) ? "95% interval" : "range",
                         format_seconds_range(result->time.low, result->time.high).text,
                         format_ratio(result->time.median / result_floor(one, result)).text,
                         format_count(result->sample_count, "run").text);
    Box bar = {scale->left, top, scale_x(scale, result->time.median) - scale->left, BAR_HEIGHT};
    svg_rect(svg, bar, strategy_info(result->strategy)->colour, 1, tip.text);
    double low = scale_x(scale, result->time.low);
    double high = scale_x(scale, result->time.high);
    svg_line(svg, low, top + 8, high, top + 8, "mark");
    svg_line(svg, low, top + 4, low, top + 12, "mark");
    svg_line(svg, high, top + 4, high, top + 12, "mark");
    svg_text(svg, high + 6, top + 12, "halo", median.text);
}

void draw_bars(Svg *svg, const void *subject) {
    const CaseView *view = subject;
    const Case *one = view->one;
    double floor_s = case_floor(one);
    double longest_s = floor_s;
    for (size_t i = 0; i < one->result_count; i++) {
        longest_s = fmax(longest_s, one->results[i].time.high);
    }
    svg_heading(svg, "Median time of a run, with its 95% interval", case_subtitle(view).text,
                view->record->simulated);
    svg->y += isnan(floor_s) ? 0 : 14;
    Scale scale = scale_for(svg, longest_s);
    double height = row_height(svg) * (double)one->result_count;
    double bottom = svg_time_axis(svg, &scale, height, "time, lower is better");
    if (!isnan(floor_s)) {
        double x = scale_x(&scale, floor_s);
        svg_line(svg, x, svg->y - 14, x, svg->y + height, "dashed");
        bool flipped = x > svg->width - 100;
        svg_text(svg, x + (flipped ? -5 : 5), svg->y - 5, flipped ? "soft end" : "soft",
                 label_of("floor %s", format_seconds(floor_s).text).text);
    }
    for (size_t i = 0; i < one->result_count; i++) {
        draw_bar(svg, &scale, one, &one->results[i]);
    }
    svg->y = bottom;
}

static double phase_total(const Result *result) {
    return result->phase_s[UPLOAD] + result->phase_s[KERNEL] + result->phase_s[DOWNLOAD];
}

bool has_phases(const Result *result) {
    return result->status == STATUS_OK && !isnan(phase_total(result));
}

void draw_phases(Svg *svg, const void *subject) {
    static const Swatch shades[LANE_COUNT] = {
        {"upload", "#8C8C8C", 0.6}, {"kernel", "#8C8C8C", 1}, {"download", "#8C8C8C", 0.3}};
    const CaseView *view = subject;
    const Result *end = view->one->results + view->one->result_count;
    double longest_s = 0;
    double rows = 0;
    for (const Result *result = view->one->results; result < end; result++) {
        longest_s = fmax(longest_s, has_phases(result) ? phase_total(result) : 0);
        rows += has_phases(result);
    }
    svg_heading(svg, "Phases of the serial strategies", case_subtitle(view).text,
                view->record->simulated);
    Scale scale = scale_for(svg, longest_s);
    double bottom = svg_time_axis(svg, &scale, rows * row_height(svg), "time");
    for (const Result *result = view->one->results; result < end; result++) {
        if (!has_phases(result)) {
            continue;
        }
        double top = begin_row(svg, result->strategy);
        double now_s = 0;
        for (Lane lane = 0; lane < LANE_COUNT; lane++) {
            double x = scale_x(&scale, now_s);
            now_s += result->phase_s[lane];
            Label tip =
                label_of("%s: %s", lane_names[lane], format_seconds(result->phase_s[lane]).text);
            Box box = {x, top, scale_x(&scale, now_s) - x, BAR_HEIGHT};
            svg_rect(svg, box, strategy_info(result->strategy)->colour, shades[lane].opacity,
                     tip.text);
            if (svg_text_width(lane_names[lane]) + 4 <= box.width) {
                svg_text(svg, x + box.width / 2, top + 12,
                         lane == KERNEL ? "black middle" : "middle", lane_names[lane]);
            }
        }
        svg_text(svg, scale_x(&scale, now_s) + 6, top + 12, "halo", format_seconds(now_s).text);
    }
    svg->y = bottom;
    svg_legend(svg, shades, LANE_COUNT);
}
