// A fleet for people: its groups, their rankings and outliers, and in HTML their distributions.
#include "report/report.h"

#include "report/charts.h"
#include "report/describe.h"
#include "report/fleet_words.h"
#include "report/table.h"

#include <math.h>

// A page shows this much; the JSON and the CSV have it all.
enum { MAX_GROUPS = 60, MAX_RANKED = 16, FASTEST_SHOWN = 3, MAX_OUTLIERS = 50, MAX_PROBLEMS = 50 };
enum { BINS = 40, PLOT_HEIGHT = 90 };

static Label gpu_label(const char *place, const Member *member) {
    Label rank = isnan(member->rank) ? (Label){""} : label_of(", rank %.0f", member->rank);
    return label_of("%.100s%sGPU %zu%s", place, place[0] ? ", " : "", member->device, rank.text);
}

Label row_label(const Standing *standing) {
    const Member *member = standing->member;
    Label gpu = gpu_label(member->host[0] ? member->host : member->path, member);
    return standing->run ? label_of("%s, run %zu", gpu.text, standing->run) : gpu;
}

void say_problem_source(Text *out, const Problem *problem) {
    if (problem->member) {
        text_add(out, "%s, in ", gpu_label(problem->member->host, problem->member).text);
    }
    text_put(out, problem->path);
}

void say_ratios(Text *out, const Standing *standing, const Group *group, unsigned strategies) {
    size_t count = (size_t)__builtin_popcount(strategies);
    size_t said = 0;
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        if (strategies & 1U << id) {
            text_add(out, "%s%s at %s", list_separator(said++, count), strategy_list[id].name,
                     format_ratio(strategy_ratio(standing, group, id)).text);
        }
    }
}

Label standing_label(const Standing *standing) {
    return isfinite(standing->ratio)
               ? label_of("is at %s of the median", format_ratio(standing->ratio).text)
               : label_of("has no verified time to compare");
}

Label group_label(const Group *group) {
    const Standing *first = group->standings;
    const Member *member = first->member;
    return label_of("%s%.40s%s%.8s, %.80s, on %.50s", member->simulated ? "SIMULATED " : "",
                    member->pipeline, member->source_hash[0] ? " " : "", member->source_hash,
                    describe_case(&(Case){first->workload, first->settings}).text,
                    member->gpu[0] ? member->gpu : member->cpu);
}

Label causes_label(const Standing *standing) {
    static const char *const words[SUSPECT_COUNT] = {"wrong result",
                                                     "another output for the same inputs",
                                                     "failed run",
                                                     "narrowed PCIe link",
                                                     "shared GPU",
                                                     "throttling",
                                                     "remote NUMA node",
                                                     "unoptimised build",
                                                     "low transfer bandwidth",
                                                     "skipped a strategy that most ran"};
    Label label = {""};
    for (Suspect suspect = 0; standing->outlier && suspect < SUSPECT_COUNT; suspect++) {
        if (standing->suspects & 1U << suspect) {
            label = label_of("%s%s%s", label.text, label.text[0] ? ", " : "", words[suspect]);
        }
    }
    return standing->outlier && !label.text[0] ? label_of("none recorded") : label;
}

const char *best_name(const Standing *standing) {
    return standing->best == STRATEGY_COUNT ? NULL : strategy_list[standing->best].name;
}

static Label against_median(const Standing *standing) {
    return isfinite(standing->ratio) ? label_of("%+.1f%%", 100 * (standing->ratio - 1))
                                     : label_of("-");
}

typedef struct {
    const Group *group;
    double threshold;
} Distribution;

static void draw_distribution(Svg *svg, const void *subject) {
    const Distribution *distribution = subject;
    const Group *group = distribution->group;
    double least = 0.95;
    double most = 1 + 1.5 * distribution->threshold;
    size_t bins[BINS] = {0};
    size_t tallest = 1;
    const char *unit = group->gpus < group->count ? "run" : "GPU";
    for (size_t i = 0; i < group->count; i++) {
        least = fmin(least, group->standings[i].ratio);
        most = fmax(most, group->standings[i].ratio);
    }
    for (size_t i = 0; i < group->count && isfinite(group->standings[i].ratio); i++) {
        size_t bin = min_size(
            BINS - 1, (size_t)((group->standings[i].ratio - least) / (most - least) * BINS));
        tallest = max_size(tallest, ++bins[bin]);
    }
    svg_heading(svg, "Time against the group's median", group_label(group).text, false);
    double width = (svg->width - 40) / BINS;
    bool drawn[2] = {0};
    static const char *const labels[] = {"within the threshold", "slower than it allows"};
    static const char *const colours[] = {"#4477AA", "#EE6677"};
    svg->y += PLOT_HEIGHT + 12;
    for (size_t bin = 0; bin < BINS; bin++) {
        double from = least + (most - least) * (double)bin / BINS;
        double height = fmax(2, PLOT_HEIGHT * (double)bins[bin] / (double)tallest);
        double x = 20 + width * (double)bin;
        bool slow = from + (most - least) / BINS / 2 > 1 + distribution->threshold;
        if (bins[bin] > 0) {
            drawn[slow] = true;
            svg_rect(svg, (Box){x, svg->y - height, width - 1, height}, colours[slow], 1,
                     label_of("%s from %.2fx", format_count(bins[bin], unit).text, from).text);
        }
        if (bins[bin] > 0 && svg_text_width(label_of("%zu", bins[bin]).text) <= width + 1) {
            svg_text(svg, x + width / 2, svg->y - height - 3, "soft middle",
                     label_of("%zu", bins[bin]).text);
        }
    }
    svg_line(svg, 20, svg->y, svg->width - 20, svg->y, "grid");
    for (int tick = 0; tick <= 4; tick++) {
        svg_text(svg, 20 + width * BINS * tick / 4, svg->y + 15, "soft middle",
                 format_ratio(least + (most - least) * tick / 4).text);
    }
    svg->y += 15;
    svg_note(svg, label_of("Each bar counts %ss; the tallest has %zu.", unit, tallest).text);
    svg_legend(svg, labels + !drawn[0], colours + !drawn[0], (size_t)drawn[0] + drawn[1]);
}

static void put_best(Page *page, const Group *group) {
    const char *best = strategy_list[group->best].name;
    if (group->wins[group->best] == 0) {
        return;
    }
    if (group->same_best) {
        page_item(page, "The best GPU strategy is the same everywhere: %s, whose median is %s.",
                  best, format_seconds(group->median_s[group->best]).text);
        return;
    }
    Label wins = {""};
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        wins = group->wins[id] ? label_of("%s%s%s on %zu", wins.text, wins.text[0] ? ", " : "",
                                          strategy_list[id].name, group->wins[id])
                               : wins;
    }
    page_item(page, "The best GPU strategy is not the same everywhere: %s.", wins.text);
}

static void put_ranking(Page *page, const Group *group) {
    Table table = table_begin(page, "lrlrrl", "GPU|place|its best|time|vs median|outlier");
    for (size_t i = 0; i < group->count; i++) {
        const Standing *standing = &group->standings[i];
        if (i == FASTEST_SHOWN && group->count > MAX_RANKED) {
            table_group(&table, label_of("%zu more", group->count - MAX_RANKED).text);
            i += group->count - MAX_RANKED - 1;
            continue;
        }
        TABLE_CELLS(
            &table, row_label(standing).text, label_of("%zu", i + 1).text,
            best_name(standing) ? best_name(standing) : "-",
            format_seconds(best_name(standing) ? standing->median_s[standing->best] : NAN).text,
            against_median(standing).text);
        table_cell(&table, standing->outlier ? ALARM : PLAIN, standing->outlier ? "yes" : "");
    }
    table_end(&table);
}

static void put_outliers(Page *page, const Group *group) {
    size_t shown = 0;
    for (size_t i = group->count; i-- > 0 && shown < MAX_OUTLIERS;) {
        const Standing *standing = &group->standings[i];
        if (standing->outlier) {
            page_item(page, "Outlier: %s %s. Likely cause: %s. (%s)", row_label(standing).text,
                      standing_label(standing).text, causes_label(standing).text,
                      standing->member->path);
            shown++;
        }
    }
    if (group->outliers > shown) {
        page_item(page, "%zu more outliers are in the JSON and the CSV.", group->outliers - shown);
    }
}

static void put_uneven(Page *page, const Group *group) {
    size_t shown = 0;
    Text ratios = {0};
    for (size_t i = group->count; i-- > 0 && shown < MAX_OUTLIERS;) {
        const Standing *standing = &group->standings[i];
        unsigned strategies = standing_out(standing, group);
        if (strategies) {
            text_clear(&ratios);
            say_ratios(&ratios, standing, group, strategies);
            page_item(page, "Far off: %s has %s of the group's median. (%s)",
                      row_label(standing).text, text_string(&ratios), standing->member->path);
            shown++;
        }
    }
    if (group->uneven > shown) {
        page_item(page, "%zu more with a strategy far off are in the JSON and the CSV.",
                  group->uneven - shown);
    }
    text_free_for(&ratios, &page->out);
}

static void put_problems(Page *page, const Fleet *fleet) {
    size_t shown = 0;
    Text source = {0};
    page_heading(page, 2, "Unreadable or partial");
    for (const Problem *problem = fleet->problems; problem && shown < MAX_PROBLEMS;
         problem = problem->next, shown++) {
        text_clear(&source);
        say_problem_source(&source, problem);
        page_item(page, "%s: %s", text_string(&source), problem->reason);
    }
    if (fleet->problem_count > shown) {
        page_item(page, "%zu more are in the JSON and the CSV.", fleet->problem_count - shown);
    }
    text_free_for(&source, &page->out);
}

static void put_summary(Page *page, const Fleet *fleet) {
    Label uneven = label_of(" A strategy is far off its group in %s.",
                            format_count(fleet->uneven, "row").text);
    page_paragraph(
        page, fleet->outliers + fleet->problem_count ? ALARM : STRONG,
        "Verdict: %s, at a threshold of %g%% over a group's median; %zu unreadable or partial.%s",
        format_count(fleet->outliers, "outlier").text, 100 * fleet->threshold, fleet->problem_count,
        fleet->uneven ? uneven.text : "");
}

void report_fleet(Page *page, const Fleet *fleet) {
    if (page->kind == HTML_PAGE) {
        html_begin(page, "fleet");
    }
    page_heading(page, 1, "%sFleet: %s in %s", fleet->simulated ? "SIMULATED " : "",
                 format_count(fleet->records, "record").text,
                 format_count(fleet->group_count, "group").text);
    if (page->kind != TERMINAL_PAGE) {
        put_summary(page, fleet);
    }
    size_t shown = 0;
    for (size_t pass = 0; pass < 3; pass++) { // Those with outliers first, then the uneven.
        for (const Group *group = fleet->groups;
             group && group < fleet->groups + fleet->group_count && shown < MAX_GROUPS; group++) {
            if (pass == (group->outliers ? 0 : 1U + !group->uneven)) {
                Label gpus = label_of(" of %s", format_count(group->gpus, "GPU").text);
                page_heading(page, 2, "%s: %s%s", group_label(group).text,
                             format_count(group->count, "record").text,
                             group->gpus < group->count ? gpus.text : "");
                page_chart(page, label_of("distribution-%zu", ++shown).text, draw_distribution,
                           &(Distribution){group, fleet->threshold});
                put_ranking(page, group);
                put_best(page, group);
                put_outliers(page, group);
                put_uneven(page, group);
            }
        }
    }
    if (fleet->group_count > shown) {
        page_paragraph(page, PLAIN, "%zu more groups are in the JSON and the CSV.",
                       fleet->group_count - shown);
    }
    if (fleet->problems) {
        put_problems(page, fleet);
    }
    if (page->kind == TERMINAL_PAGE) {
        put_summary(page, fleet);
    } else if (page->kind == HTML_PAGE) {
        html_end(page);
    }
}
