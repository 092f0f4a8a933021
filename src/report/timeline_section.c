// The traces of a case, and what they say about overlap.
#include "report/sections.h"

#include "record/overlap.h"
#include "report/charts.h"
#include "report/table.h"

#include <math.h>

enum { MARKDOWN_COLUMNS = 96 };

double timeline_length(const Case *one) {
    double length_s = 0;
    for (size_t i = 0; i < one->result_count; i++) {
        if (one->results[i].trace.source != NOT_TRACED) {
            length_s = fmax(length_s, one->results[i].trace.run_s);
        }
    }
    return length_s;
}

static void put_lanes(Page *page, const Result *result, double length_s) {
    static const char *const sources[] = {
        [TRACED_CUPTI] = "traced by CUPTI",
        [TRACED_EVENTS] = "from events, not a true trace",
        [TRACED_SIM] = "SIMULATED",
    };
    page_paragraph(page, PLAIN, "%s, %s (%s)", result->strategy,
                   format_seconds(result->trace.run_s).text, sources[result->trace.source]);
    if (page->kind == MARKDOWN_PAGE) {
        text_put(&page->out, "\n```text\n");
        draw_lanes(&page->out, result, length_s, MARKDOWN_COLUMNS, true);
        text_put(&page->out, "```\n");
    } else {
        draw_lanes(&page->out, result, length_s, page->columns, page->unicode);
    }
}

static void add_figures(Table *table, const Result *result, const Overlap *overlap) {
    table_cell(table, PLAIN, result->strategy);
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        double share = overlap->busy_s[lane] / result->trace.run_s;
        table_cell(table, PLAIN,
                   lane_gap(result, lane) ? "not traced" : format_percent(share).text);
    }
    bool whole = !lane_gap(result, UPLOAD);
    Label saved = label_of("%s of %s (%s)", format_seconds(overlap->saved_s).text,
                           format_seconds(overlap->saveable_s).text,
                           format_percent(overlap->saved_s / overlap->saveable_s).text);
    table_cell(table, PLAIN, format_percent(whole ? overlap->kernel_hidden : NAN).text);
    table_cell(table, PLAIN, format_percent(whole ? overlap->duplex : NAN).text);
    table_cell(table, PLAIN, whole ? saved.text : "-");
}

static void put_figures(Page *page, CaseView view) {
    const char *obstacles[MAX_RESULTS] = {0};
    const char *fallback_note = NULL;
    Table table = table_begin(page, "lrrrrrr");
    table_header(&table, "strategy|up busy|kernel busy|down busy|kernel hidden|"
                         "up/down overlap|saved of possible");
    for (size_t i = 0; i < view.one->result_count; i++) {
        const Result *result = &view.one->results[i];
        Overlap overlap;
        if (result->trace.source == NOT_TRACED) {
            continue;
        }
        page->out.failed |= !overlap_of(&result->trace, &overlap);
        add_figures(&table, result, &overlap);
        obstacles[i] = overlap_obstacle(view.record, view.one, result, &overlap);
        fallback_note = result->trace.note ? result->trace.note : fallback_note;
    }
    table_end(&table);
    for (size_t i = 0; i < view.one->result_count; i++) {
        if (obstacles[i]) {
            page_item(page, "%s has little overlap: %s.", view.one->results[i].strategy,
                      obstacles[i]);
        }
    }
    if (fallback_note) {
        page_item(page,
                  "%s. Events stand in: they bound the phases of a serial strategy, but with "
                  "several streams they would count waiting as work, so those lanes are not drawn.",
                  fallback_note);
    }
}

void section_timeline(Page *page, CaseView view) {
    double length_s = timeline_length(view.one);
    if (length_s <= 0) {
        return;
    }
    page_heading(page, 2, "Timeline of one extra run");
    page_chart(page, case_chart_name("timeline", view).text, draw_timeline, &view);
    for (size_t i = 0; page->kind != HTML_PAGE && i < view.one->result_count; i++) {
        if (view.one->results[i].trace.source != NOT_TRACED) {
            put_lanes(page, &view.one->results[i], length_s);
        }
    }
    put_figures(page, view);
}
