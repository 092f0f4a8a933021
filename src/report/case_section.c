// One case: the table of strategies, and the figures under it.
#include "report/sections.h"

#include "record/catalogue.h"
#include "record/describe.h"
#include "record/metrics.h"
#include "report/charts.h"
#include "report/table.h"

#include <math.h>

static Label interval_label(const Result *result) {
    if (!result_has_interval(result)) {
        return result->status == STATUS_OK ? label_of("too few runs") : label_of("-");
    }
    return label_of("%s%s", format_seconds_range(result->time.low, result->time.high).text,
                    result_is_noisy(result) ? " ~" : "");
}

static void put_results(Page *page, const Case *one) {
    static const char *const verified[] = {"yes", "skipped", "WRONG", "FAILED"};
    Table table = table_begin(page, "lrrrrrrl");
    table_header(&table, "strategy|median|95% interval|speed-up|GB/s|vs floor|set-up|verified");
    bool noisy = false;
    for (size_t i = 0; i < one->result_count; i++) {
        const Result *result = &one->results[i];
        double median = result->time.median;
        table_cell(&table, PLAIN, result->strategy);
        table_cell(&table, PLAIN, format_seconds(median).text);
        table_cell(&table, PLAIN, interval_label(result).text);
        table_cell(&table, PLAIN, format_ratio(result_speedup(one, result)).text);
        table_cell(&table, PLAIN, format_rate(total_bytes(&one->workload), median).text);
        table_cell(&table, PLAIN, format_ratio(median / result_floor(one, result)).text);
        table_cell(&table, PLAIN, format_seconds(result->setup_s).text);
        table_cell(&table, result_is_bad(result) ? ALARM : PLAIN, verified[result->status]);
        noisy |= result_has_interval(result) && result_is_noisy(result);
    }
    table_end(&table);
    if (noisy) {
        page_paragraph(page, PLAIN, "Noisy (~): the interval is wider than +-%.0f%% of the median.",
                       100 * NOISY_SPREAD);
    }
}

static void put_phases(Page *page, CaseView view) {
    Table table = table_begin(page, "lrrr");
    table_header(&table, "phases|upload|kernel|download");
    bool any = false;
    for (size_t i = 0; i < view.one->result_count; i++) {
        const Result *result = &view.one->results[i];
        if (has_phases(result)) {
            any = true;
            table_cell(&table, PLAIN, result->strategy);
            for (Lane lane = 0; lane < LANE_COUNT; lane++) {
                table_cell(&table, PLAIN, format_seconds(result->phase_s[lane]).text);
            }
        }
    }
    if (any) {
        page_chart(page, case_chart_name("phases", view).text, draw_phases, &view);
    }
    table_end(&table);
}

static void put_floor(Page *page, const Case *one) {
    const Workload *workload = &one->workload;
    const Limits *limits = &one->limits;
    page_item(page,
              "Floor %s: the slowest of upload %s (%s GB/s), download %s (%s GB/s), kernel %s.",
              format_seconds(case_floor(one)).text, format_seconds(limits->upload_s).text,
              format_rate(upload_bytes(workload), limits->upload_s).text,
              format_seconds(limits->download_s).text,
              format_rate(download_bytes(workload), limits->download_s).text,
              format_seconds(limits->kernel_s).text);
    if (!isnan(limits->duplex_s)) {
        page_item(page, "Duplex %s: upload and download at once take %s the slower one alone.",
                  format_seconds(limits->duplex_s).text,
                  format_ratio(limits->duplex_s / fmax(limits->upload_s, limits->download_s)).text);
    }
    for (size_t i = 0; i < one->result_count; i++) {
        if (is_under_floor(one, &one->results[i])) {
            page_item(page, "%s is under the floor, which times copies that it does not make.",
                      one->results[i].strategy);
        }
    }
    if (workload->touch < 1) {
        page_item(page, "Strategies that read on demand are held to %g%% of that upload.",
                  100 * workload->touch);
    }
}

static void put_kernel(Page *page, CaseView view) {
    const Workload *workload = &view.one->workload;
    const Limits *limits = &view.one->limits;
    double peak = view.record->device.peak_bytes_per_s;
    double rate = kernel_bytes(workload) / limits->kernel_s;
    Label against = {""};
    if (limits->kernel_in_cache) {
        against = label_of("; the data fits in the L2 cache, so this is not memory bandwidth");
    } else if (peak > 0) {
        against = label_of(", %s of the card's peak of %s GB/s", format_percent(rate / peak).text,
                           format_rate(peak, 1).text);
    }
    Label work = workload->work ? label_of(" with --work %zu", workload->work) : (Label){""};
    page_item(page, "Kernel%s: %s GB/s%s.", work.text, format_rate(rate, 1).text, against.text);
}

static void put_notes(Page *page, CaseView view) {
    const Case *one = view.one;
    if (!isnan(case_floor(one))) {
        put_floor(page, one);
    }
    if (!isnan(one->limits.kernel_s)) {
        put_kernel(page, view);
    }
    for (size_t i = 0; i < one->result_count; i++) {
        const Result *result = &one->results[i];
        Label plan = describe_plan(result);
        bool tuned = strategy_is(result->strategy, PLANNED) && result->tuning_s > 0;
        if (plan.text[0] && tuned) {
            page_item(page, "%s: %s (planned in %s)", result->strategy, plan.text,
                      format_seconds(result->tuning_s).text);
        } else if (plan.text[0]) {
            page_item(page, "%s: %s", result->strategy, plan.text);
        }
    }
    if (case_measured(one, "managed")) {
        page_item(page, "managed also prefetches its output up, which the copies never pay for.");
    }
}

void section_case(Page *page, CaseView view) {
    if (case_winner(view.one, ALL_STRATEGIES).result) {
        page_chart(page, case_chart_name("bars", view).text, draw_bars, &view);
    }
    put_results(page, view.one);
    put_phases(page, view);
    put_notes(page, view);
}
