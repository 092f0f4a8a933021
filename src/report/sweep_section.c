// Many cases: a table for each series, and who wins each range of it.
#include "report/sections.h"

#include "report/advice_words.h"
#include "report/charts.h"
#include "report/describe.h"
#include "report/table.h"
#include "results/metrics.h"

#include <string.h>

enum { MAX_CHARTED_SERIES = 40, MAX_SWEEP_COLUMNS = 7 };

Label point_label(const Series *series, size_t index) {
    const Case *one = series->cases[index];
    Label label = series->by_size ? describe_size(&one->workload) : describe_variant(one);
    return label.text[0] ? label : label_of("plain");
}

static Label range_label(const Series *series, size_t first, size_t end) {
    Label from = point_label(series, first);
    return end - first > 1 ? label_of("%s to %s", from.text, point_label(series, end - 1).text)
                           : from;
}

static void put_median(Table *table, const Result *result, const Result *winner) {
    Status status = result ? result->status : STATUS_SKIPPED;
    if (status != STATUS_OK) {
        table_cell(table, status == STATUS_SKIPPED ? PLAIN : ALARM, status_mark(status));
        return;
    }
    Label time = label_of("%s%s", result_is_noisy(result) ? "~" : "",
                          format_seconds(result->time.median).text);
    table_cell(table, result == winner ? STRONG : PLAIN, time.text);
}

static void put_columns(Page *page, const Series *series, Roster roster) {
    char alignment[MAX_RESULTS + 2] = "l";
    memset(alignment + 1, 'r', roster.count);
    Table table = table_begin(page, alignment, NULL);
    TABLE_CELLS(&table, series->by_size ? "size" : "case");
    for (size_t i = 0; i < roster.count; i++) {
        TABLE_CELLS(&table, roster.names[i]);
    }
    for (size_t c = 0; c < series->count; c++) {
        const Result *winner = case_winner(series->cases[c], ALL_STRATEGIES).result;
        TABLE_CELLS(&table, point_label(series, c).text);
        for (size_t i = 0; i < roster.count; i++) {
            put_median(&table, case_result(series->cases[c], roster.names[i]), winner);
        }
    }
    table_end(&table);
}

// Too many strategies for one table are split where their groups meet.
static void put_medians(Page *page, const Series *series) {
    Roster all = series_attempts(series);
    Roster part = {0};
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && end - first < MAX_SWEEP_COLUMNS &&
               strategy_group(all.names[end]) == strategy_group(all.names[first])) {
            end++;
        }
        if (part.count + end - first > MAX_SWEEP_COLUMNS) {
            put_columns(page, series, part);
            part.count = 0;
        }
        for (size_t i = first; i < end; i++) {
            roster_add(&part, all.names[i]);
        }
    }
    put_columns(page, series, part);
}

static Label no_winner_label(const Case *const *cases, size_t count, Scope scope) {
    Status worst = worst_status(cases, count, scope);
    return worst == STATUS_OK ? label_of("none ran") : label_of("none (%s)", status_mark(worst));
}

static Label crossover_label(const Series *series, Scope scope, const Stretch *stretch) {
    Crossover crossover;
    if (stretch_crossover(series, scope, stretch, &crossover)) {
        return label_of("between %s and %s", point_label(series, crossover.before).text,
                        point_label(series, crossover.after).text);
    }
    return label_of("%s", stretch->winner && stretch->end < series->count
                              ? "unknown: a result is missing"
                              : "-");
}

static void put_stretches(Page *page, const Series *series, Scope scope) {
    Table table =
        table_begin(page, "llrrl",
                    scope == GPU_STRATEGIES ? "range|winner on the GPU|ties|too noisy|crossover"
                                            : "range|winner|ties|too noisy|crossover");
    for (Stretch stretch = {0}; series_next_stretch(series, scope, &stretch);) {
        size_t length = stretch.end - stretch.first;
        TABLE_CELLS(&table, range_label(series, stretch.first, stretch.end).text,
                    stretch.winner
                        ? stretch.winner
                        : no_winner_label(series->cases + stretch.first, length, scope).text,
                    label_of("%zu of %zu", stretch.ties, length).text,
                    label_of("%zu of %zu", stretch.unclear, length).text,
                    crossover_label(series, scope, &stretch).text);
    }
    table_end(&table);
}

static Label winner_label(const Case *one, Scope scope) {
    Winner winner = case_winner(one, scope);
    return winner.result
               ? label_of("%s%s", winner.result->strategy, closeness_words[winner.closeness])
               : no_winner_label(&one, 1, scope);
}

static void put_winners(Page *page, const Series *series) {
    bool also_on_gpu = cpu_beats_a_gpu(series->cases, series->count);
    if (series_has_one_axis(series)) {
        put_stretches(page, series, ALL_STRATEGIES);
        if (also_on_gpu) {
            put_stretches(page, series, GPU_STRATEGIES);
        }
        return;
    }
    Table table = table_begin(page, also_on_gpu ? "lll" : "ll",
                              also_on_gpu ? "case|winner|winner on the GPU" : "case|winner");
    for (size_t c = 0; c < series->count; c++) {
        TABLE_CELLS(&table, point_label(series, c).text,
                    winner_label(series->cases[c], ALL_STRATEGIES).text);
        if (also_on_gpu) {
            TABLE_CELLS(&table, winner_label(series->cases[c], GPU_STRATEGIES).text);
        }
    }
    table_end(&table);
}

// One line for each stretch of cases in which `streams` took the same unusual form.
static void put_streams_forms(Page *page, const Series *series) {
    Label form = {""};
    for (size_t c = 0, first = 0; c <= series->count; c++) {
        const Case *one = c < series->count ? series->cases[c] : NULL;
        Label next = describe_streams_form(
            one, one ? case_measured(one, strategy_list[STRATEGY_STREAMS].name) : NULL);
        if (!same_text(next.text, form.text)) {
            if (form.text[0]) {
                page_item(page, "At %s, streams %s.", range_label(series, first, c).text,
                          form.text);
            }
            form = next;
            first = c;
        }
    }
}

static void put_lapses_of_winners(Page *page, const Record *record) {
    Roster winners = {0};
    for (const Case *one = record->cases; one < record->cases + record->case_count; one++) {
        for (Scope scope = ALL_STRATEGIES; scope <= GPU_STRATEGIES; scope++) {
            const Result *winner = case_winner(one, scope).result;
            if (winner) {
                roster_add(&winners, winner->strategy);
            }
        }
    }
    Lapses lapses = record_lapses(record);
    for (size_t i = 0; i < winners.count; i++) {
        const Lapse *lapse = lapses_find(&lapses, winners.names[i]);
        if (lapse) {
            put_lapse(page, lapse);
        }
    }
}

void section_sweep(Page *page, const Record *record, const Sweep *sweep) {
    if (sweep->count == 0) {
        return;
    }
    SweepView view = {record, sweep, {0}, ALL_STRATEGIES};
    if (page->kind == HTML_PAGE && winner_map_fits(sweep)) {
        page_heading(page, 2, "Who wins where");
        page_chart(page, "winners", draw_winner_map, &view);
        if (cpu_beats_a_gpu(sweep->cases, sweep->count)) {
            view.scope = GPU_STRATEGIES;
            page_chart(page, "gpu-winners", draw_winner_map, &view);
        }
    }
    for (size_t number = 1; sweep_next(sweep, &view.series); number++) {
        const Series *series = &view.series;
        Label variant = series->by_size ? describe_variant(series->cases[0])
                                        : describe_size(&series->cases[0]->workload);
        page_heading(page, 2, "Medians%s%s", variant.text[0] ? ": " : "", variant.text);
        if (series->by_size && series->count > 1 && number <= MAX_CHARTED_SERIES) {
            page_chart(page, label_of("throughput-%zu", number).text, draw_throughput, &view);
        }
        put_medians(page, series);
        put_winners(page, series);
        put_streams_forms(page, series);
    }
    put_lapses_of_winners(page, record);
    size_t noisy = record_tally(record).noisy;
    page_paragraph(page, PLAIN, "Set-up is not counted here; advise counts it.%s",
                   noisy ? label_of(" A ~ marks a noisy time (%zu in all).", noisy).text : "");
}
