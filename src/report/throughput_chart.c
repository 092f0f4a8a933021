// Throughput against size for one series, on logarithmic axes.
#include "report/charts.h"

#include "base/strategies.h"
#include "report/describe.h"
#include "results/metrics.h"

#include <math.h>

enum { AXIS_WIDTH = 40, PLOT_HEIGHT = 270, STRIP_HEIGHT = 16 };

typedef struct {
    const Series *series;
    Box box;
    double smallest, largest; // log10 of elements.
    double slowest, fastest;  // log10 of GB/s.
} Plot;

// NaN where there is nothing to plot.
static double log_rate(const Case *one, const Result *result) {
    double rate = result ? log10(total_bytes(&one->workload) / result->time.median / 1e9) : NAN;
    return fabs(rate) < 20 ? rate : NAN;
}

static double x_of(const Plot *plot, size_t index) {
    double position = log10((double)plot->series->cases[index]->workload.elements) - plot->smallest;
    return plot->box.x + plot->box.width * position / fmax(plot->largest - plot->smallest, 1e-9);
}

static double y_of(const Plot *plot, double rate) {
    return plot->box.y +
           plot->box.height * (plot->fastest - rate) / (plot->fastest - plot->slowest);
}

static Plot plot_for(const Svg *svg, const Series *series) {
    Plot plot = {
        .series = series,
        .box = {AXIS_WIDTH, svg->y + 14, svg->width - AXIS_WIDTH - 14, PLOT_HEIGHT},
        .smallest = log10((double)series->cases[0]->workload.elements),
        .largest = log10((double)series->cases[series->count - 1]->workload.elements),
        .slowest = NAN,
        .fastest = NAN,
    };
    for (size_t c = 0; c < series->count; c++) {
        for (size_t r = 0; r < series->cases[c]->result_count; r++) {
            double rate = log_rate(series->cases[c], &series->cases[c]->results[r]);
            plot.slowest = fmin(plot.slowest, rate);
            plot.fastest = fmax(plot.fastest, rate);
        }
    }
    plot.slowest = isnan(plot.slowest) ? 0 : floor(plot.slowest);
    plot.fastest = fmax(plot.fastest + 0.1, plot.slowest + 1);
    return plot;
}

static void draw_axes(Svg *svg, const Plot *plot) {
    static const double steps[] = {1, 3};
    const Box *box = &plot->box;
    svg_text(svg, 0, box->y - 10, "soft", "GB/s (log scale), higher is better");
    for (int decade = (int)plot->slowest; decade <= plot->fastest; decade++) {
        for (size_t i = 0; i < COUNT_OF(steps) && decade + log10(steps[i]) <= plot->fastest; i++) {
            double y = y_of(plot, decade + log10(steps[i]));
            svg_line(svg, box->x, y, box->x + box->width, y, "grid");
            svg_text(svg, box->x - 8, y + 4, "soft end",
                     label_of("%g", steps[i] * pow(10, decade)).text);
        }
    }
    double free_from = -INFINITY;
    for (size_t c = 0; c < plot->series->count; c++) {
        Label label = short_size(workload_size(&plot->series->cases[c]->workload));
        if (x_of(plot, c) >= free_from) {
            svg_text(svg, x_of(plot, c), box->y + box->height + 16, "soft middle", label.text);
            free_from = x_of(plot, c) + 38;
        }
    }
    svg->y = box->y + box->height + 33;
    svg_text(svg, box->x + box->width / 2, svg->y, "soft middle", "bytes in one array (log scale)");
}

static void draw_curve(Svg *svg, const Plot *plot, const char *strategy) {
    const Series *series = plot->series;
    const char *colour = strategy_info(strategy)->colour;
    text_add(&svg->body, "<path fill=\"none\" stroke-width=\"2\" stroke=\"%s\" d=\"", colour);
    bool joined = false;
    for (size_t c = 0; c < series->count; c++) {
        double rate = log_rate(series->cases[c], case_measured(series->cases[c], strategy));
        if (!isnan(rate)) {
            text_add(&svg->body, "%c%.1f %.1f", joined ? 'L' : 'M', x_of(plot, c),
                     y_of(plot, rate));
        }
        joined = !isnan(rate);
    }
    text_put(&svg->body, "\"/>\n");
    for (size_t c = 0; c < series->count; c++) {
        const Result *result = case_measured(series->cases[c], strategy);
        double rate = log_rate(series->cases[c], result);
        if (result && !isnan(rate)) {
            Label tip = label_of("%.40s at %s: %s GB/s, %s%s", strategy,
                                 point_label(series, c).text, format_number(pow(10, rate)).text,
                                 format_seconds(result->time.median).text,
                                 result_is_noisy(result) ? " (noisy)" : "");
            svg_dot(svg, x_of(plot, c), y_of(plot, rate), colour, tip.text);
        }
    }
}

// A crossover lies somewhere between two measured sizes; it is drawn half way.
static double boundary_x(const Plot *plot, size_t index) {
    size_t last = plot->series->count - 1;
    return (x_of(plot, index ? index - 1 : 0) + x_of(plot, min_size(index, last))) / 2;
}

static void draw_winners(Svg *svg, const Plot *plot, Scope scope) {
    svg->y += 20;
    bool crosses = false;
    for (Stretch stretch = {0}; series_next_stretch(plot->series, scope, &stretch);) {
        if (scope == ALL_STRATEGIES &&
            stretch_crossover(plot->series, scope, &stretch, &(Crossover){0})) {
            double right = boundary_x(plot, stretch.end);
            svg_line(svg, right, plot->box.y, right, plot->box.y + plot->box.height, "dashed");
            crosses = true;
        }
    }
    const char *caption = crosses ? "winner (it changes at the dashed lines)" : "winner";
    svg_text(svg, plot->box.x, svg->y, "soft",
             scope == GPU_STRATEGIES ? "winner on the GPU" : caption);
    svg->y += 5;
    for (Stretch stretch = {0}; series_next_stretch(plot->series, scope, &stretch);) {
        double left = boundary_x(plot, stretch.first);
        Box box = {left, svg->y, boundary_x(plot, stretch.end) - left - 1, STRIP_HEIGHT};
        if (stretch.winner) {
            Label tip = label_of("%.40s wins from %s to %s", stretch.winner,
                                 point_label(plot->series, stretch.first).text,
                                 point_label(plot->series, stretch.end - 1).text);
            svg_strategy_box(svg, box, stretch.winner, stretch.winner, tip.text);
        }
    }
    svg->y += STRIP_HEIGHT;
}

void draw_throughput(Svg *svg, const void *subject) {
    const SweepView *view = subject;
    Label variant = describe_variant(view->series.cases[0]);
    Label subtitle = label_of("%.40s%s%s, on %.60s", pipeline_name(view->record),
                              variant.text[0] ? ", " : "", variant.text, device_name(view->record));
    svg_heading(svg, "Throughput against size", subtitle.text, view->record->simulated);
    svg->y += 8;
    Plot plot = plot_for(svg, &view->series);
    Roster roster = series_roster(&view->series);
    draw_axes(svg, &plot);
    draw_winners(svg, &plot, ALL_STRATEGIES);
    if (cpu_beats_a_gpu(view->series.cases, view->series.count)) {
        draw_winners(svg, &plot, GPU_STRATEGIES);
    }
    for (size_t i = 0; i < roster.count; i++) {
        draw_curve(svg, &plot, roster.names[i]);
    }
    svg->y += 4;
    roster_legend(svg, &roster);
}
