// Drawing in SVG. Lengths are pixels, and colours other than a strategy's come from CSS classes
// that follow the reader's light or dark theme: "soft" text, "grid" and "mark" lines.
#pragma once

#include "base/text.h"
#include "report/page.h"
#include "report/ticks.h"

typedef struct {
    Text body;
    double width;
    double y; // How far down the drawing has come; in the end, its height.
    bool narrow;
} Svg;

typedef struct {
    double x, y, width, height;
} Box;

// Draws `subject` from the top, and leaves `y` at the bottom.
typedef void (*Chart)(Svg *svg, const void *subject);

// Does nothing but on an HTML page. There it draws the chart twice, for wide and narrow screens,
// since text in a picture that is merely scaled down to a phone cannot be read.
void page_chart(Page *page, const char *name, Chart chart, const void *subject);

// `classes` may add "middle" or "end" for the anchor, and "bold".
void svg_text(Svg *svg, double x, double y, const char *classes, const char *text);
void svg_line(Svg *svg, double x1, double y1, double x2, double y2, const char *classes);
// `tip`, if not NULL, shows on hover.
void svg_rect(Svg *svg, Box box, const char *colour, double opacity, const char *tip);
void svg_dot(Svg *svg, double x, double y, const char *colour, const char *tip);
// Roughly, as the reader's font is not known.
double svg_text_width(const char *text);

// These add below `y`.
void svg_heading(Svg *svg, const char *title, const char *subtitle, bool simulated);
void svg_legend(Svg *svg, const char *const *labels, const char *const *colours, size_t count);

// A horizontal axis from 0 to `length`.
typedef struct {
    double left, right, length;
} Scale;

double scale_x(const Scale *scale, double value);
// Grid lines are drawn a row at a time, so that none crosses a label.
void svg_grid(Svg *svg, const Scale *scale, double top, double height);
// Adds the axis, its labels and its title below `y`.
void svg_time_axis(Svg *svg, const Scale *scale, const char *title);
// A line of small print below `y`.
void svg_note(Svg *svg, const char *text);
