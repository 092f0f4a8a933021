// A trace as three lines of characters over a time axis.
#include "report/sections.h"

#include "report/ticks.h"
#include "results/overlap.h"

#include <math.h>
#include <string.h>

enum { MARGIN = 11, MIN_CELLS = 20, MAX_CELLS = 240, CELLS_A_TICK = 14, MARKDOWN_COLUMNS = 96 };

const char *const gap_words[] = {NULL, "not traced", "moved by the driver: not traced",
                                 "done inside the kernel"};

// A difference list keeps long spans cheap.
void lane_cover(const Trace *trace, Lane lane, double cell_s, size_t cells, double *busy) {
    double whole[MAX_COVERED_CELLS + 1] = {0};
    for (size_t i = 0; i < trace->span_count; i++) {
        const Span *span = &trace->spans[i];
        if (span->lane == lane) {
            double start = fmin(span->start_s / cell_s, (double)cells);
            double end = fmin(span->end_s / cell_s, (double)cells);
            busy[(size_t)start] -= start - floor(start);
            busy[(size_t)end] += end - floor(end);
            whole[(size_t)start]++;
            whole[(size_t)end]--;
        }
    }
    double open = 0;
    for (size_t cell = 0; cell < cells; cell++) {
        open += whole[cell];
        busy[cell] += open;
    }
}

static void draw_lane(Text *out, const Result *result, Lane lane, double cell_s, size_t cells,
                      bool unicode) {
    // Idle, then busy for up to a third, up to two thirds, and more of the cell.
    static const char *const shades[2][4] = {{".", ":", "=", "#"}, {"·", "░", "▒", "█"}};
    text_add(out, "  %-*s", MARGIN - 2, lane_names[lane]);
    Gap gap = lane_gap(result, lane);
    if (gap) {
        text_add(out, "(%s)\n", gap_words[gap]);
        return;
    }
    double busy[MAX_CELLS + 1] = {0};
    lane_cover(&result->trace, lane, cell_s, cells, busy);
    for (size_t cell = 0; cell < cells && (double)cell * cell_s < result->trace.run_s; cell++) {
        size_t shade = busy[cell] < 1e-9 ? 0 : (size_t)fmin(3, ceil(3 * busy[cell]));
        text_put(out, shades[unicode][shade]);
    }
    text_put(out, "\n");
}

static void draw_axis(Text *out, double length_s, size_t cells) {
    char line[MAX_CELLS + 1];
    memset(line, ' ', sizeof line);
    size_t used = 0;
    Ticks ticks = time_ticks(length_s, max_size(2, cells / CELLS_A_TICK));
    for (size_t i = 0; i < ticks.count; i++) {
        Label label = label_of("|%s", tick_label(&ticks, i, i > 0).text);
        size_t cell = (size_t)((double)i * ticks.step / length_s * (double)cells);
        if (cell >= used && cell + strlen(label.text) <= cells) {
            used = cell + strlen(label.text);
            memcpy(line + cell, label.text, used - cell);
        }
    }
    text_add(out, "%*s%.*s\n", MARGIN, "", (int)used, line);
}

void put_lanes(Page *page, const Result *result, double length_s) {
    bool markdown = page->kind == MARKDOWN_PAGE;
    size_t columns = markdown ? MARKDOWN_COLUMNS : page->columns;
    size_t cells = min_size(MAX_CELLS, max_size(columns, MARGIN + MIN_CELLS + 1) - MARGIN - 1);
    length_s = fmax(length_s, MIN_AXIS_S);
    text_put(&page->out, markdown ? "\n```text\n" : "");
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        draw_lane(&page->out, result, lane, length_s / (double)cells, cells,
                  markdown || page->unicode);
    }
    draw_axis(&page->out, length_s, cells);
    text_put(&page->out, markdown ? "```\n" : "");
}
