// The charts. Each is a Chart for page_chart.
#pragma once

#include "report/sections.h"
#include "report/svg.h"

// Of a CaseView.
void draw_bars(Svg *svg, const void *subject);
void draw_phases(Svg *svg, const void *subject);
void draw_timeline(Svg *svg, const void *subject);

// For whatever is coloured by its phase. No chunk of a timeline has one of these.
extern const char *const lane_colours[LANE_COUNT];

// What follows a winner's name, for each Closeness.
extern const char *const closeness_words[];

bool has_phases(const Result *result);
// "bars" in a record of one case, and "bars-3" for the third of several.
Label case_chart_name(const char *kind, CaseView view);
// The pipeline, the case and the device, so that a chart saved alone still says what it shows.
Label case_subtitle(const CaseView *view);

typedef struct {
    const Record *record;
    const Sweep *sweep;
    Series series; // For draw_throughput.
    Scope scope;   // For draw_winner_map.
} SweepView;

// Of a SweepView.
void draw_throughput(Svg *svg, const void *subject);
void draw_winner_map(Svg *svg, const void *subject);

// Whether the sweep has few enough sizes and series for its cells to be seen.
bool winner_map_fits(const Sweep *sweep);
// "4K", for an axis that is titled with its unit.
Label short_size(size_t bytes);
void roster_legend(Svg *svg, const Roster *roster);
// A box in the strategy's colour, with `text` on it if that fits.
void svg_strategy_box(Svg *svg, Box box, const char *strategy, const char *text, const char *tip);
