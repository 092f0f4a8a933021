// A grid of winners: sizes across, and work and the other variations down.
#include "report/charts.h"

#include "report/advice_words.h"
#include "report/describe.h"
#include "results/metrics.h"

#include <math.h>
#include <string.h>

enum { MAX_SIZES = 64, MAX_CELLS = 2000, CELL_HEIGHT = 24, LABEL_HEIGHT = 18 };

typedef struct {
    size_t sizes[MAX_SIZES]; // Ascending, in bytes.
    size_t count;
} Columns;

static size_t column_of(const Columns *columns, size_t size) {
    size_t index = 0;
    while (index < columns->count && columns->sizes[index] < size) {
        index++;
    }
    return index;
}

static bool find_columns(const Sweep *sweep, Columns *columns) {
    columns->count = 0;
    for (size_t c = 0; c < sweep->count; c++) {
        size_t size = workload_size(&sweep->cases[c]->workload);
        size_t index = column_of(columns, size);
        if (index < columns->count && columns->sizes[index] == size) {
            continue;
        }
        if (columns->count == MAX_SIZES) {
            return false;
        }
        memmove(&columns->sizes[index + 1], &columns->sizes[index],
                (columns->count++ - index) * sizeof(size_t));
        columns->sizes[index] = size;
    }
    return true;
}

bool winner_map_fits(const Sweep *sweep) {
    Columns columns;
    return sweep->count <= MAX_CELLS && find_columns(sweep, &columns);
}

// False if a mark had to be cut down to "!".
static bool draw_cell(Svg *svg, Box box, const Case *one, Scope scope, Roster *winners) {
    Winner winner = case_winner(one, scope);
    if (!winner.result) {
        const char *mark = status_mark(worst_status(&one, 1, scope));
        bool fits = strlen(mark) == 1 || svg_text_width(mark) <= box.width;
        svg_text(svg, box.x + box.width / 2, box.y + 16, "soft middle", fits ? mark : "!");
        return fits;
    }
    const char *name = winner.result->strategy;
    Label tip = label_of("%s: %.40s, %s%s", describe_case(one).text, name,
                         format_seconds(winner.result->time.median).text,
                         closeness_words[winner.closeness]);
    static const char *const marks[] = {"", "=", "?"};
    svg_strategy_box(svg, box, name, marks[winner.closeness], tip.text);
    roster_add(winners, name);
    return true;
}

void draw_winner_map(Svg *svg, const void *subject) {
    const SweepView *view = subject;
    Sweep rows = *view->sweep;
    rows.by_size = true; // A row for each variation, even where there is one size only.
    Columns columns;
    find_columns(&rows, &columns);
    bool drawn[TOO_NOISY + 1] = {0};
    for (size_t c = 0; c < rows.count && svg->width / (double)columns.count > 14; c++) {
        drawn[case_winner(rows.cases[c], view->scope).closeness] = true;
    }
    Label subtitle =
        label_of("%.40s on %.60s%s%s", pipeline_name(view->record), device_name(view->record),
                 drawn[TIED] ? "; = is a tie, given to the simpler strategy" : "",
                 drawn[TOO_NOISY] ? "; ? is too noisy to tell" : "");
    svg_heading(svg, view->scope == GPU_STRATEGIES ? "Winner among GPU strategies" : "Winner",
                subtitle.text, view->record->simulated);

    double left = 60;
    for (Series series = {0}; sweep_next(&rows, &series);) {
        left = fmax(left, svg_text_width(describe_variant(series.cases[0]).text) + 10);
    }
    bool labels_above = svg->narrow || left > svg->width / 2;
    left = labels_above ? 0 : left;
    double pitch = fmin(120, (svg->width - left) / (double)columns.count);

    Roster winners = {0};
    bool marks_fit = true;
    for (Series series = {0}; sweep_next(&rows, &series); svg->y += CELL_HEIGHT + 2) {
        Label variant = describe_variant(series.cases[0]);
        svg->y += labels_above ? LABEL_HEIGHT : 0;
        svg_text(svg, labels_above ? 0 : left - 8, svg->y + (labels_above ? -4 : 16),
                 labels_above ? "" : "end", variant.text[0] ? variant.text : "plain");
        for (size_t c = 0; c < series.count; c++) {
            size_t column = column_of(&columns, workload_size(&series.cases[c]->workload));
            Box box = {left + pitch * (double)column, svg->y, pitch - 2, CELL_HEIGHT};
            marks_fit &= draw_cell(svg, box, series.cases[c], view->scope, &winners);
        }
    }
    for (size_t i = 0; i < columns.count; i += (size_t)ceil(38 / pitch)) {
        svg_text(svg, left + pitch * ((double)i + 0.5), svg->y + 14, "soft middle",
                 short_size(columns.sizes[i]).text);
    }
    svg->y += 31;
    svg_text(svg, left + pitch * (double)columns.count / 2, svg->y, "soft middle",
             "bytes in one array");
    if (!marks_fit) {
        svg_note(svg, "A ! marks a case that has only wrong or failed results.");
    }
    roster_legend(svg, &winners);
}
