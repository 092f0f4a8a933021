// The traces of a case, and what they say about overlap.
#include "report/sections.h"

#include "report/charts.h"
#include "report/table.h"
#include "results/metrics.h"
#include "results/overlap.h"

#include <math.h>

double timeline_length(const Case *one) {
    double length_s = 0;
    for (size_t i = 0; i < one->result_count; i++) {
        if (one->results[i].trace.source != NOT_TRACED) {
            length_s = fmax(length_s, one->results[i].trace.run_s);
        }
    }
    return length_s;
}

static void put_run(Page *page, const Result *result, double length_s) {
    static const char *const sources[] = {
        [TRACED_CUPTI] = "traced by CUPTI",
        [TRACED_EVENTS] = "from events, not a true trace",
        [TRACED_SIM] = "SIMULATED",
    };
    page_paragraph(page, PLAIN, "%s, %s (%s)", result->strategy,
                   format_seconds(result->trace.run_s).text, sources[result->trace.source]);
    put_lanes(page, result, length_s);
}

static void add_figures(Table *table, const Result *result, const Overlap *overlap) {
    TABLE_CELLS(table, result->strategy);
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        double share = overlap->busy_s[lane] / result->trace.run_s;
        TABLE_CELLS(table, lane_gap(result, lane) ? "-" : format_percent(share).text);
    }
    bool whole = !lane_gap(result, UPLOAD);
    TABLE_CELLS(table, format_percent(whole ? overlap->kernel_hidden : NAN).text,
                format_percent(whole ? overlap->duplex : NAN).text,
                format_percent(whole ? overlap->hidden_s / overlap->hideable_s : NAN).text);
}

static const char *const obstacle_words[OBSTACLE_COUNT] = {
    [SERIAL_BY_DESIGN] = "it is serial by design, so each phase waits for the one before",
    [ONE_COPY_ENGINE] = "the GPU has one copy engine, so the two directions take turns",
    [NO_COPY_ENGINE] = "the GPU has no copy engine that can work beside a kernel",
    [LAUNCHES_BLOCK] = "CUDA_LAUNCH_BLOCKING was set, which makes every launch wait",
    [ONE_CHUNK_ASKED] = "one chunk leaves nothing to overlap with",
    [ONE_STREAM] = "one stream runs everything in order",
    [TOO_SMALL] =
        "the data is too small, so starting more copies would cost more than it could hide",
    [WAITS_FOR_HOST] = "the GPU waits for the host threads that copy to and from pinned memory",
    [TOO_FEW_CHUNKS] = "the chunks are too few, or too short to keep the engines busy",
};

// Overlapped copies slow each other, so what was saved is told by the runs, not by the lanes.
static void put_savings(Page *page, const Case *one) {
    const Result *serial = case_measured(one, strategy_list[STRATEGY_EXPLICIT_PINNED].name);
    for (const Result *result = one->results; serial && result < one->results + one->result_count;
         result++) {
        if (strategy_info(result->strategy)->cuts && result->trace.run_s < serial->trace.run_s) {
            page_item(page, "The run of %s is %s shorter than that of %s.", result->strategy,
                      format_seconds(serial->trace.run_s - result->trace.run_s).text,
                      serial->strategy);
        }
    }
}

static Label bytes_moved(double bytes) {
    return isnan(bytes) ? (Label){"unknown"} : format_bytes((size_t)bytes);
}

static Label faults_taken(double faults) {
    return isnan(faults) ? (Label){"unknown"} : label_of("%.0f", faults);
}

static void put_migrations(Page *page, CaseView view) {
    Table table = table_begin(page, "lrrrr", NULL);
    TABLE_CELLS(&table, view.record->simulated ? "SIMULATED migrations" : "migrations",
                "to the GPU", "to the host", "GPU faults", "host faults");
    for (const Result *result = view.one->results;
         result < view.one->results + view.one->result_count; result++) {
        const Migration *migration = &result->trace.migration;
        if (result->trace.source != NOT_TRACED &&
            (strategy_info(result->strategy)->migrates || !isnan(migration->to_gpu_bytes))) {
            TABLE_CELLS(&table, result->strategy, bytes_moved(migration->to_gpu_bytes).text,
                        bytes_moved(migration->to_host_bytes).text,
                        faults_taken(migration->gpu_faults).text,
                        faults_taken(migration->host_faults).text);
        }
    }
    table_end(&table);
}

static void put_figures(Page *page, CaseView view) {
    Obstacle obstacles[MAX_RESULTS] = {0};
    const char *fallback_note = NULL;
    Table table = table_begin(
        page, "lrrrrrr",
        "strategy|upload busy|kernel busy|download busy|kernel hidden|both ways|overlap reached");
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
    page_item(page, "Kernel hidden is the share of the kernel's time during which a copy ran; both "
                    "ways, the share of the shorter direction during which the other ran; overlap "
                    "reached, the share of the possible overlap that took place.");
    put_savings(page, view.one);
    for (size_t i = 0; i < view.one->result_count; i++) {
        if (obstacles[i]) {
            page_item(page, "%s has little overlap: %s.", view.one->results[i].strategy,
                      obstacle_words[obstacles[i]]);
        }
    }
    if (fallback_note) {
        page_item(
            page,
            "%s. CUDA events are used instead: they bound the phases of a serial strategy, but "
            "with several streams they would count waiting as work, so those lanes are not drawn.",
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
            put_run(page, &view.one->results[i], length_s);
        }
    }
    put_figures(page, view);
    put_migrations(page, view);
}
