// A comparison of two records: for people, for scripts and for CI.
#include "report/report.h"

#include "report/comparison_doubts.h"
#include "report/describe.h"
#include "report/json.h"
#include "report/junit.h"
#include "report/sections.h"
#include "report/table.h"
#include "results/json_build.h"
#include "results/metrics.h"
#include "results/stats.h"

#include <math.h>
#include <string.h>

// Measured facts differ when they are further apart than this.
#define NOTABLE 1.1

static const char *value_of(const Fact *fact) {
    return fact->value ? fact->value : "-";
}

static bool differ(const Fact *a, const Fact *b) {
    if (a->measured > 0 && b->measured > 0) {
        return fmax(a->measured, b->measured) > NOTABLE * fmin(a->measured, b->measured);
    }
    return strcmp(value_of(a), value_of(b)) != 0;
}

static const char *subject_of(const Pairing *pairing) {
    const char *other = pairing->of_output ? "the output" : "the floor";
    return pairing->strategy ? pairing->strategy : other;
}

static double median_of_result(const Result *result) {
    return result ? result->time.median : NAN;
}

// NULL unless the result is lost, wrong or failed.
static const char *reason_of(const Comparison *comparison, const Pairing *pairing) {
    if (pairing->change == CHANGE_LOST && !pairing->reason) {
        return comparison->second->partial ? "B is partial, and stopped before it"
                                           : "B does not have it";
    }
    return pairing->reason;
}

static Label change_in_time(const Pairing *pairing) {
    double ratio = median_of_result(pairing->second) / median_of_result(pairing->first);
    return ratio < 1e6 ? label_of("%+.1f%%", 100 * (ratio - 1)) : label_of("-");
}

enum { MAX_DRIFTS = 4 };

// A part of the machine that changed its speed along with a result.
typedef struct {
    Resource resource;
    Change change;
    Label where;
    Label a;
    Label b;
} Drift;

static Label speed_in(const Case *one, Resource resource) {
    return resource == THE_LINK ? format_seconds(one->link.duplex_s)
                                : label_of("%s GB/s", format_rate(one->host_bytes_per_s, 1).text);
}

static size_t find_drifts(const Comparison *comparison, Drift drifts[MAX_DRIFTS]) {
    size_t count = 0;
    for (Resource resource = THE_LINK; resource <= HOST_MEMORY; resource++) {
        for (Change change = CHANGE_FASTER; change <= CHANGE_SLOWER; change++) {
            const Pairing *pairing = comparison_changed_with(comparison, resource, change);
            if (pairing) {
                drifts[count++] =
                    (Drift){resource, change, describe_case(pairing->one),
                            speed_in(pairing->one, resource), speed_in(pairing->other, resource)};
            }
        }
    }
    return count;
}

static void put_differences(Page *page, const Comparison *comparison) {
    Fact first[MACHINE_FACTS];
    Fact second[MACHINE_FACTS];
    machine_facts(comparison->first, first);
    machine_facts(comparison->second, second);
    Table table = table_begin(page, "lll", "what differs|A|B");
    bool any = false;
    for (size_t i = 0; i < MACHINE_FACTS; i++) {
        if (differ(&first[i], &second[i])) {
            any = true;
            TABLE_CELLS(&table, first[i].name, value_of(&first[i]), value_of(&second[i]));
        }
    }
    table_end(&table);
    Drift drifts[MAX_DRIFTS];
    if (!any && find_drifts(comparison, drifts) == 0) {
        page_paragraph(page, PLAIN, "Nothing recorded differs between the two machines.");
    }
}

static void put_pairings(Page *page, const Comparison *comparison) {
    Table table = table_begin(page, "llrrrl", "case|strategy|A|B|time|B is");
    for (const Pairing *pairing = comparison->pairings;
         pairing < comparison->pairings + comparison->count; pairing++) {
        const char *change =
            pairing->change == CHANGE_UNCLEAR ? "too noisy to tell" : change_names[pairing->change];
        TABLE_CELLS(&table, describe_case(pairing->one).text, subject_of(pairing),
                    format_seconds(median_of_result(pairing->first)).text,
                    format_seconds(median_of_result(pairing->second)).text,
                    change_in_time(pairing).text);
        table_cell(&table, pairing->regression ? ALARM : PLAIN,
                   label_of("%s%s", change, pairing->regression ? ": REGRESSION" : "").text);
    }
    table_end(&table);
}

// A reason that repeats is given once.
static void put_reasons(Page *page, const Comparison *comparison) {
    Roster said = {0};
    for (size_t i = 0; i < comparison->count; i++) {
        const Pairing *pairing = &comparison->pairings[i];
        const char *reason = reason_of(comparison, pairing);
        size_t before = said.count;
        if (reason) {
            roster_add(&said, reason);
        }
        Roster who = {0};
        for (size_t j = i; said.count > before && j < comparison->count; j++) {
            const char *other = reason_of(comparison, &comparison->pairings[j]);
            if (other && strcmp(other, reason) == 0) {
                roster_add(&who, subject_of(&comparison->pairings[j]));
            }
        }
        if (who.count > 0) {
            page_item(page, "%s (%s): %s.", describe_roster(&who).text,
                      change_names[pairing->change], reason);
        }
    }
    if (comparison->by_change[CHANGE_TOO_FEW] > 0) {
        page_item(page,
                  "With fewer than %d runs a time has no interval, so a change in it cannot be "
                  "judged and is no regression.",
                  SAMPLES_FOR_INTERVAL);
    }
}

static void put_drifts(Page *page, const Comparison *comparison) {
    Label link = label_of("%s itself", link_name(&comparison->second->device));
    const char *const words[][2] = {
        [THE_LINK] = {link.text, "copying both ways at once with no kernel took"},
        [HOST_MEMORY] = {"The host's memory", "its threads copied"},
    };
    Drift drifts[MAX_DRIFTS];
    size_t count = find_drifts(comparison, drifts);
    for (const Drift *drift = drifts; drift < drifts + count; drift++) {
        page_item(page, "%s was %s in B, as it is on a %s host: at %s, %s %s instead of %s.",
                  words[drift->resource][0], change_names[drift->change],
                  drift->change == CHANGE_SLOWER ? "busy" : "quieter", drift->where.text,
                  words[drift->resource][1], drift->b.text, drift->a.text);
    }
}

static void put_summary(Page *page, const Comparison *comparison) {
    Text words = {0};
    text_add(&words, "%s matched", format_count(comparison_matches(comparison), "result").text);
    for (Change change = 0; change < CHANGE_COUNT; change++) {
        if (comparison->by_change[change] > 0) {
            text_add(&words, ", %zu %s%s", comparison->by_change[change],
                     change == CHANGE_TOO_FEW ? "with " : "", change_names[change]);
        }
    }
    if (!isnan(comparison->gate.threshold)) {
        text_add(&words, "; %s at a threshold of %g%%",
                 format_count(comparison->regressions, "regression").text,
                 100 * comparison->gate.threshold);
    }
    text_put(&words, ".");
    page_take_paragraph(page, comparison->regressions ? ALARM : STRONG, &words);
}

void report_comparison(Page *page, const Comparison *comparison, const char *const paths[2]) {
    const Record *records[] = {comparison->first, comparison->second};
    page_heading(page, 1, "%s%s: B against A", records[0]->simulated ? "SIMULATED " : "",
                 pipeline_name(records[0]));
    for (size_t i = 0; i < 2; i++) {
        page_item(page, "%c: %s (%s%s)", (int)('A' + i), paths[i], device_name(records[i]),
                  records[i]->partial ? ", partial" : "");
    }
    put_differences(page, comparison);
    put_pairings(page, comparison);
    put_reasons(page, comparison);
    put_drifts(page, comparison);
    if (comparison->left_out.count > 0) {
        page_item(page, "Left out, as asked: %s.", describe_roster(&comparison->left_out).text);
    }
    section_check_warnings(page, comparison->second);
    Doubts doubts = comparison_doubts(comparison);
    for (size_t i = 0; i < doubts.count; i++) {
        page_paragraph(page, ALARM, "Warning: %s.", doubts.items[i].words.text);
    }
    put_summary(page, comparison);
}

// CI shows nothing but this, so it also names what slowed down with the result.
static Label test_message(const Comparison *comparison, const Pairing *pairing) {
    const char *change = change_names[pairing->change];
    const char *reason = reason_of(comparison, pairing);
    if (reason || pairing->change > CHANGE_TOO_FEW) {
        return label_of("%s%s%s", change, reason ? ": " : "", reason ? reason : "");
    }
    bool slower = pairing->change == CHANGE_SLOWER;
    return label_of(
        "%s: %s%s%s", change, change_in_time(pairing).text,
        slower && pairing_drift(pairing, THE_LINK) > 0
            ? label_of("; %s was slower too", link_name(&comparison->second->device)).text
            : "",
        slower && pairing_drift(pairing, HOST_MEMORY) > 0 ? "; the host's memory was slower too"
                                                          : "");
}

void comparison_junit(Text *out, const Comparison *comparison) {
    Suite suite = {0};
    for (const Pairing *pairing = comparison->pairings;
         pairing < comparison->pairings + comparison->count; pairing++) {
        bool bad = pairing->regression || pairing->change == CHANGE_WRONG ||
                   pairing->change == CHANGE_FAILED;
        bool judged = pairing->change <= CHANGE_UNCLEAR;
        TestOutcome otherwise = judged ? TEST_PASSED : TEST_SKIPPED;
        suite_add(&suite, describe_case(pairing->one).text, subject_of(pairing),
                  median_of_result(pairing->second), bad ? TEST_FAILED : otherwise,
                  test_message(comparison, pairing).text);
    }
    Doubts doubts = comparison_doubts(comparison);
    for (const Doubt *doubt = doubts.items; doubt < doubts.items + doubts.count; doubt++) {
        suite_add(&suite, "warnings", doubt->topic, NAN, TEST_SKIPPED, doubt->words.text);
    }
    suite_finish(&suite, "memstrat compare", comparison->first->simulated, out);
}

static json_t *differences_json(Text *out, const Comparison *comparison) {
    Fact first[MACHINE_FACTS];
    Fact second[MACHINE_FACTS];
    machine_facts(comparison->first, first);
    machine_facts(comparison->second, second);
    json_t *list = json_array();
    for (size_t i = 0; i < MACHINE_FACTS; i++) {
        if (differ(&first[i], &second[i])) {
            json_push(out, list,
                      json_pack("{s:s, s:s?, s:s?}", "what", first[i].name, "a", first[i].value,
                                "b", second[i].value));
        }
    }
    return list;
}

static json_t *drifts_json(Text *out, const Comparison *comparison) {
    Drift drifts[MAX_DRIFTS];
    size_t count = find_drifts(comparison, drifts);
    json_t *list = json_array();
    for (const Drift *drift = drifts; drift < drifts + count; drift++) {
        json_push(out, list,
                  json_pack("{s:s, s:s, s:s, s:s, s:s}", "what",
                            drift->resource == THE_LINK ? "link" : "host memory", "change",
                            change_names[drift->change], "case", drift->where.text, "a",
                            drift->a.text, "b", drift->b.text));
    }
    return list;
}

static json_t *left_out_json(Text *out, const Comparison *comparison) {
    json_t *list = json_array();
    for (size_t i = 0; i < comparison->left_out.count; i++) {
        json_push(out, list, json_string(comparison->left_out.names[i]));
    }
    return list;
}

static json_t *warnings_json(Text *out, const Comparison *comparison) {
    Doubts doubts = comparison_doubts(comparison);
    json_t *list = json_array();
    for (const Doubt *doubt = doubts.items; doubt < doubts.items + doubts.count; doubt++) {
        json_push(out, list,
                  json_pack("{s:s, s:o}", "topic", doubt->topic, "text",
                            json_record_text(doubt->words.text)));
    }
    return list;
}

void comparison_to_json(const Comparison *comparison, const char *const paths[2], Text *out) {
    json_t *results = json_array();
    for (const Pairing *pairing = comparison->pairings;
         pairing < comparison->pairings + comparison->count; pairing++) {
        json_t *item = json_object();
        json_put(out, item, "case", json_string(describe_case(pairing->one).text));
        json_put(out, item, "elements", json_integer((json_int_t)pairing->one->workload.elements));
        json_put(out, item, "strategy", json_text_or_null(pairing->strategy));
        json_put(out, item, "a_s", json_number_or_null(median_of_result(pairing->first)));
        json_put(out, item, "b_s", json_number_or_null(median_of_result(pairing->second)));
        json_put(out, item, "change", json_string(change_names[pairing->change]));
        json_put(out, item, "regression", json_boolean(pairing->regression));
        json_put(out, item, "reason", json_text_or_null(reason_of(comparison, pairing)));
        json_push(out, results, item);
    }
    json_t *json = json_object();
    json_put(out, json, "a", json_record_text(paths[0]));
    json_put(out, json, "b", json_record_text(paths[1]));
    json_put(out, json, "pipeline", json_string(pipeline_name(comparison->first)));
    json_put(out, json, "simulated", json_boolean(comparison->first->simulated));
    json_put(out, json, "threshold", json_number_or_null(comparison->gate.threshold));
    json_put(out, json, "regressions", json_integer((json_int_t)comparison->regressions));
    json_put(out, json, "differences", differences_json(out, comparison));
    json_put(out, json, "drifts", drifts_json(out, comparison));
    json_put(out, json, "left_out", left_out_json(out, comparison));
    json_put(out, json, "warnings", warnings_json(out, comparison));
    json_put(out, json, "results", results);
    json_finish(out, json);
}
