// One case: the table of strategies, and the figures under it.
#include "report/sections.h"

#include "report/charts.h"
#include "report/describe.h"
#include "report/table.h"
#include "results/metrics.h"

#include <math.h>

static Label interval_label(const Result *result) {
    if (!result_has_interval(result)) {
        return result->status == STATUS_OK ? label_of("too few runs") : label_of("-");
    }
    return label_of("%s%s", format_seconds_range(result->time.low, result->time.high).text,
                    result_is_noisy(result) ? " ~" : "");
}

static void put_row(Table *table, const Case *one, const Result *result) {
    static const char *const verified[] = {"yes", "skipped", "WRONG", "FAILED"};
    double median = result->time.median;
    TABLE_CELLS(table, result->strategy, format_seconds(median).text, interval_label(result).text,
                format_ratio(result_speedup(one, result)).text,
                format_rate(total_bytes(&one->workload), median).text,
                format_ratio(median / result_floor(one, result)).text,
                format_seconds(result->setup_s).text);
    bool doubtful = result->status == STATUS_OK && one->warning;
    table_cell(table, result_is_bad(result) ? ALARM : PLAIN,
               doubtful ? "see warning" : verified[result->status]);
}

// Strategies that were skipped are listed with their reasons, after the table.
static void put_results(Page *page, const Case *one) {
    Table table = table_begin(
        page, "lrrrrrrl", "strategy|median|95% interval|speed-up|GB/s|vs floor|set-up|verified");
    bool noisy = false;
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        size_t rows = 0;
        for (const Result *result = one->results; result < one->results + one->result_count;
             result++) {
            if (result->status == STATUS_SKIPPED || strategy_group(result->strategy) != group) {
                continue;
            }
            if (rows++ == 0) {
                table_group(&table, group_titles[group]);
            }
            put_row(&table, one, result);
            noisy |= result_has_interval(result) && result_is_noisy(result);
        }
    }
    table_end(&table);
    if (case_winner(one, ALL_STRATEGIES).result) {
        page_item(
            page, "GB/s counts the inputs and the outputs together (%s).%s",
            format_bytes((size_t)fmin(total_bytes(&one->workload), (double)MAX_JOB_BYTES)).text,
            case_measured(one, strategy_list[STRATEGY_EXPLICIT].name)
                ? " Speed-up is over explicit."
                : "");
    }
    if (noisy) {
        page_item(page,
                  "A ~ marks a noisy time, whose interval is wider than %.0f%% of its median.",
                  200 * NOISY_SPREAD);
    }
}

static void put_floor(Page *page, CaseView view) {
    const Case *one = view.one;
    const Floor *floor = &one->floor;
    Label time = format_seconds(case_floor(one));
    Label launch = floor->rough
                       ? (Label){""}
                       : label_of(", an empty launch %s", format_seconds(floor->launch_s).text);
    if (floor->no_link) {
        page_item(page,
                  "The floor is %s. This GPU shares the host's memory, so no strategy can beat the "
                  "slower of: the kernel %s%s.",
                  time.text, format_seconds(floor->lane_s[KERNEL]).text, launch.text);
        return;
    }
    page_item(page,
              "The %s is %s. No strategy that moves the data can beat the slowest of: the upload "
              "%s, the download %s, the kernel %s%s.%s",
              floor->rough ? "rough floor" : "floor", time.text,
              format_seconds(floor->lane_s[UPLOAD]).text,
              format_seconds(floor->lane_s[DOWNLOAD]).text,
              format_seconds(floor->lane_s[KERNEL]).text, launch.text,
              floor->rough ? " This older record did not measure the best bandwidth, so its own "
                             "fastest transfers are used."
                           : "");
    if (one->workload.touch < 1) {
        page_item(
            page,
            "Strategies that move only what the kernel reads are held to %g%% of that upload.",
            100 * one->workload.touch);
    }
}

static void put_bandwidth(Page *page, CaseView view) {
    const Pcie *pcie = &view.record->device.pcie;
    const double *best = view.record->best_bytes_per_s;
    const LinkTimes *link = &view.one->link;
    double carries = pcie_bytes_per_s(pcie->generation, pcie->width);
    Label limit = isnan(carries) ? (Label){""}
                                 : label_of(" (%s carries at most %s)",
                                            describe_pcie(pcie->generation, pcie->width).text,
                                            format_rate(carries, 1).text);
    Label duplex = isnan(link->duplex_s) || view.one->workload.output_bytes == 0
                       ? (Label){""}
                       : label_of(" Copying this case's bytes both ways at once takes %s.",
                                  format_seconds(link->duplex_s).text);
    page_item(page, "The best %s bandwidth is %s GB/s up and %s down%s.%s",
              link_name(&view.record->device), format_rate(best[UPLOAD], 1).text,
              format_rate(best[DOWNLOAD], 1).text, limit.text, duplex.text);
}

static void put_kernel(Page *page, CaseView view) {
    const Workload *workload = &view.one->workload;
    const LinkTimes *link = &view.one->link;
    double peak = view.record->device.peak_bytes_per_s;
    double rate = kernel_bytes(workload) / link->kernel_s;
    if (!isfinite(rate)) {
        return;
    }
    Label against = {""};
    if (link->kernel_in_cache) {
        against = label_of("; the data fits in the L2 cache, so this is not memory bandwidth");
    } else if (peak > 0) {
        against = label_of(", %s of the card's peak of %s GB/s", format_percent(rate / peak).text,
                           format_rate(peak, 1).text);
    }
    Label work = workload->work ? label_of(" with --work %zu", workload->work) : (Label){""};
    page_item(page, "The kernel alone%s moves %s GB/s%s.", work.text, format_rate(rate, 1).text,
              against.text);
}

// A reader may want to repeat the winner or a fault, or to see what became of their own options.
static bool tuning_helps(const Case *one, const Result *result) {
    const StrategyInfo *info = strategy_info(result->strategy);
    Tuning asked = tuning_only(one->settings.tuning, info->options);
    return info->processor != ON_CPU && (has_picked_strategies(one) || result_is_bad(result) ||
                                         result == case_winner(one, GPU_STRATEGIES).result ||
                                         compare_tunings(&asked, &(Tuning){0}) != 0);
}

static void put_choices(Page *page, const Case *one) {
    for (const Result *result = one->results; result < one->results + one->result_count; result++) {
        Label tuning = describe_tuning(result);
        if (result->status != STATUS_SKIPPED && tuning.text[0] &&
            (page->kind != TERMINAL_PAGE || tuning_helps(one, result))) {
            page_item(page, "%s ran with %s", result->strategy, tuning.text);
        }
        if (result->hints && page->kind != TERMINAL_PAGE) {
            page_item(page, "%s gave the driver these hints: %s.", result->strategy, result->hints);
        }
    }
}

static void put_frames(Page *page, const Case *one) {
    Table table = table_begin(page, "lrrr",
                              "frames in flight|frames a second|median latency|99th percentile");
    for (const Result *result = one->results; result < one->results + one->result_count; result++) {
        if (result->status == STATUS_OK && !isnan(result->frame_median_s)) {
            TABLE_CELLS(&table, result->strategy, format_number(1 / result->time.median).text,
                        format_seconds(result->frame_median_s).text,
                        format_seconds(result->frame_p99_s).text);
        }
    }
    table_end(&table);
}

static void put_phases(Page *page, CaseView view) {
    Table table = table_begin(page, "lrrr", "phases|upload|kernel|download");
    bool any = false;
    for (const Result *result = view.one->results;
         result < view.one->results + view.one->result_count; result++) {
        if (has_phases(result)) {
            any = true;
            TABLE_CELLS(&table, result->strategy);
            for (Lane lane = 0; lane < LANE_COUNT; lane++) {
                TABLE_CELLS(&table, format_seconds(result->phase_s[lane]).text);
            }
        }
    }
    if (any) {
        page_chart(page, case_chart_name("phases", view).text, draw_phases, &view);
    }
    table_end(&table);
}

static void put_host_costs(Page *page, const Case *one) {
    Table table = table_begin(
        page, "lrr", "outside the run|host writes the inputs|host first reads the outputs");
    for (const Result *result = one->results; result < one->results + one->result_count; result++) {
        if (result->status == STATUS_OK && !isnan(result->host_write_s)) {
            TABLE_CELLS(&table, result->strategy, format_seconds(result->host_write_s).text,
                        format_seconds(result->host_read_s).text);
        }
    }
    table_end(&table);
}

void section_case(Page *page, CaseView view) {
    if (case_winner(view.one, ALL_STRATEGIES).result) {
        page_chart(page, case_chart_name("bars", view).text, draw_bars, &view);
    }
    put_results(page, view.one);
    if (!isnan(case_floor(view.one))) {
        put_floor(page, view);
        if (!view.one->floor.no_link) {
            put_bandwidth(page, view);
        }
        put_kernel(page, view);
    }
    put_choices(page, view.one);
    put_frames(page, view.one);
    put_phases(page, view);
    if (page->kind != TERMINAL_PAGE) {
        put_host_costs(page, view.one);
    }
}
