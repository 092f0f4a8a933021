#include "report/svg.h"

#include "base/escape.h"

#include <math.h>
#include <string.h>

enum { WIDE = 760, NARROW = 350, LINE_HEIGHT = 17 };

static const char style[] =
    ".memstrat{font:12px system-ui,sans-serif;--p:#fff;--i:#1d2329;--s:#57616b;--g:#dde1e6}"
    "@media(prefers-color-scheme:dark){.memstrat{--p:#14181d;--i:#e6e9ed;--s:#a0aab4;--g:#343c45}}"
    ".memstrat .paper{fill:var(--p)}.memstrat text{fill:var(--i)}.memstrat .soft{fill:var(--s)}"
    ".memstrat .bold{font-weight:600}.memstrat .title{font-size:14px;font-weight:600}"
    ".memstrat .middle{text-anchor:middle}.memstrat .end{text-anchor:end}"
    ".memstrat .black{fill:#000}.memstrat .white{fill:#fff}"
    ".memstrat text{pointer-events:none}"
    ".memstrat .gap{stroke:var(--p);stroke-width:3px}"
    ".memstrat .grid{stroke:var(--g)}.memstrat .mark{stroke:var(--i)}"
    ".memstrat .dotted{stroke-width:1.5px;stroke-dasharray:2 2}"
    ".memstrat .dashed{stroke:var(--s);stroke-dasharray:4 3}"
    ".memstrat .tip:hover{stroke:var(--i);stroke-width:1.5px}";

static void render(Text *out, const char *name, double width, Chart chart, const void *subject) {
    Svg svg = {.width = width, .narrow = width == NARROW};
    chart(&svg, subject);
    double height = ceil(svg.y + 8);
    text_add(out,
             "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"memstrat %s\" role=\"img\" "
             "aria-label=\"%s chart\" width=\"%.0f\" height=\"%.0f\" viewBox=\"-8 0 %.0f %.0f\">\n"
             "<style>%s</style>\n<rect class=\"paper\" x=\"-8\" width=\"%.0f\" height=\"%.0f\"/>\n",
             svg.narrow ? "narrow" : "wide", name, width + 16, height, width + 16, height, style,
             width + 16, height);
    text_put(out, text_string(&svg.body));
    text_put(out, "</svg>\n");
    text_free_for(&svg.body, out);
}

void page_chart(Page *page, const char *name, Chart chart, const void *subject) {
    if (page->kind != HTML_PAGE) {
        return;
    }
    Label unique =
        page->record_number ? label_of("%zu-%s", page->record_number, name) : label_of("%s", name);
    Text wide = {0};
    render(&wide, name, WIDE, chart, subject);
    page->out.failed |= wide.failed;
    if (page->on_chart && !wide.failed) {
        page->on_chart(page->chart_context, unique.text, &wide);
    }
    text_add(&page->out, "<figure id=\"%s\">\n", unique.text);
    text_put(&page->out, text_string(&wide));
    render(&page->out, name, NARROW, chart, subject);
    text_put(&page->out, "</figure>\n");
    text_free(&wide);
}

void svg_text(Svg *svg, double x, double y, const char *classes, const char *text) {
    text_add(&svg->body, "<text x=\"%.1f\" y=\"%.1f\" class=\"%s\">", x, y, classes);
    escape_html(&svg->body, text);
    text_put(&svg->body, "</text>\n");
}

void svg_line(Svg *svg, double x1, double y1, double x2, double y2, const char *classes) {
    text_add(&svg->body, "<line x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\" class=\"%s\"/>\n",
             x1, y1, x2, y2, classes);
}

static void end_shape(Svg *svg, const char *tag, const char *tip) {
    if (!tip) {
        text_put(&svg->body, "/>\n");
        return;
    }
    text_put(&svg->body, " class=\"tip\"><title>");
    escape_html(&svg->body, tip);
    text_add(&svg->body, "</title></%s>\n", tag);
}

void svg_rect(Svg *svg, Box box, const char *colour, double opacity, const char *tip) {
    text_add(&svg->body, "<rect x=\"%.2f\" y=\"%.1f\" width=\"%.2f\" height=\"%.1f\" fill=\"%s\"",
             box.x, box.y, fmax(0, box.width), box.height, colour);
    if (opacity < 1) {
        text_add(&svg->body, " fill-opacity=\"%.2f\"", opacity);
    }
    end_shape(svg, "rect", tip);
}

void svg_dot(Svg *svg, double x, double y, const char *colour, const char *tip) {
    text_add(&svg->body, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3.5\" fill=\"%s\"", x, y, colour);
    end_shape(svg, "circle", tip);
}

double svg_text_width(const char *text) {
    return 6.8 * (double)display_width(text);
}

// SVG does not wrap, so this breaks at spaces.
static void put_wrapped(Svg *svg, const char *classes, double scale, const char *text) {
    size_t fits = (size_t)(svg->width / (scale * svg_text_width("x")));
    while (*text) {
        Label line = label_of("%s", text);
        size_t length = 0;
        for (size_t i = 0; i <= fits && (i == 0 || line.text[i - 1]); i++) {
            length = line.text[i] == ' ' || line.text[i] == '\0' ? i : length;
        }
        length = length ? length : min_size(fits, strlen(line.text));
        line.text[length] = '\0';
        svg->y += LINE_HEIGHT;
        svg_text(svg, 0, svg->y, classes, line.text);
        text += length + (text[length] == ' ');
    }
}

void svg_heading(Svg *svg, const char *title, const char *subtitle, bool simulated) {
    svg->y += 2;
    put_wrapped(svg, "title", 1.25, label_of("%s%s", simulated ? "SIMULATED: " : "", title).text);
    put_wrapped(svg, "soft", 0.95, subtitle);
    svg->y += 12;
}

void svg_legend(Svg *svg, const char *const *labels, const char *const *colours, size_t count) {
    double x = 0;
    svg->y += LINE_HEIGHT + 4;
    for (size_t i = 0; i < count; i++) {
        double width = 16 + svg_text_width(labels[i]);
        if (x > 0 && x + width > svg->width) {
            x = 0;
            svg->y += LINE_HEIGHT;
        }
        svg_rect(svg, (Box){x, svg->y - 10, 11, 11}, colours[i], 1, NULL);
        svg_text(svg, x + 16, svg->y, "", labels[i]);
        x += width + 12;
    }
}

double scale_x(const Scale *scale, double value) {
    return scale->left + (scale->right - scale->left) * fmin(1, value / scale->length);
}

static Ticks ticks_for(const Svg *svg, const Scale *scale) {
    return time_ticks(scale->length, svg->narrow ? 5 : 9);
}

void svg_grid(Svg *svg, const Scale *scale, double top, double height) {
    Ticks ticks = ticks_for(svg, scale);
    for (size_t i = 0; i < ticks.count; i++) {
        double x = scale_x(scale, (double)i * ticks.step);
        svg_line(svg, x, top, x, top + height, "grid");
    }
}

void svg_time_axis(Svg *svg, const Scale *scale, const char *title) {
    Ticks ticks = ticks_for(svg, scale);
    svg_line(svg, scale->left, svg->y, scale->right, svg->y, "grid");
    svg_grid(svg, scale, svg->y, 4);
    for (size_t i = 0; i < ticks.count; i++) {
        svg_text(svg, scale_x(scale, (double)i * ticks.step), svg->y + 17, "soft middle",
                 tick_label(&ticks, i, false).text);
    }
    svg_text(svg, (scale->left + scale->right) / 2, svg->y + 34, "soft middle",
             label_of("%s (%s)", title, ticks.unit).text);
    svg->y += 36;
}

void svg_note(Svg *svg, const char *text) {
    put_wrapped(svg, "soft", 0.95, text);
}
