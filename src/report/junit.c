#include "report/junit.h"

#include "base/escape.h"
#include "report/describe.h"
#include "report/report.h"
#include "results/metrics.h"

#include <math.h>

static void put_attribute(Text *out, const char *name, const char *value) {
    text_add(out, " %s=\"", name);
    escape_html(out, value);
    text_put(out, "\"");
}

static json_int_t count_use(Suite *suite, const char *group, const char *name) {
    Text key = {0};
    text_add(&key, "%s\n%s", group, name);
    suite->uses = suite->uses ? suite->uses : json_object();
    json_int_t uses = 1 + json_integer_value(json_object_get(suite->uses, text_string(&key)));
    suite->cases.failed |=
        json_object_set_new_nocheck(suite->uses, text_string(&key), json_integer(uses)) != 0 ||
        key.failed;
    text_free(&key);
    return uses;
}

// Some servers show only the attribute, and others only the element's text.
static void put_outcome(Text *out, const char *element, const char *message) {
    text_add(out, "><%s", element);
    put_attribute(out, "message", message);
    text_put(out, ">");
    escape_html(out, message);
    text_add(out, "</%s></testcase>\n", element);
}

void suite_add(Suite *suite, const char *group, const char *name, double seconds,
               TestOutcome outcome, const char *message) {
    Text *out = &suite->cases;
    json_int_t use = count_use(suite, group, name);
    message = message ? message : "no reason was recorded";
    suite->counts[outcome == TEST_WARNED ? TEST_PASSED : outcome]++;
    text_put(out, "  <testcase");
    put_attribute(out, "classname", group);
    text_put(out, " name=\"");
    escape_html(out, name);
    if (use > 1) {
        text_add(out, " (%" JSON_INTEGER_FORMAT ")", use);
    }
    text_add(out, "\" time=\"%.9f\"", isfinite(seconds) ? seconds : 0);
    if (outcome == TEST_PASSED) {
        text_put(out, "/>\n");
    } else if (outcome == TEST_WARNED) {
        text_put(out, "><system-out>Warning: ");
        escape_html(out, message);
        text_put(out, "</system-out></testcase>\n");
    } else {
        put_outcome(out, outcome == TEST_SKIPPED ? "skipped" : "failure", message);
    }
}

void suite_finish(Suite *suite, const char *name, bool simulated, Text *out) {
    const size_t *counts = suite->counts;
    text_put(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n <testsuite");
    put_attribute(out, "name", label_of("%s%s", simulated ? "SIMULATED " : "", name).text);
    text_add(out, " tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\">\n",
             counts[TEST_PASSED] + counts[TEST_SKIPPED] + counts[TEST_FAILED], counts[TEST_FAILED],
             counts[TEST_SKIPPED]);
    text_put(out, text_string(&suite->cases));
    text_put(out, " </testsuite>\n</testsuites>\n");
    text_free_for(&suite->cases, out);
    json_decref(suite->uses);
}

static void add_case(Suite *suite, const char *group, const Case *one, const bool *required) {
    for (const Result *result = one->results; result < one->results + one->result_count; result++) {
        const StrategyInfo *info = strategy_info(result->strategy);
        bool needed = required && info->source && required[info - strategy_list];
        TestOutcome passed = one->warning ? TEST_WARNED : TEST_PASSED;
        TestOutcome outcome =
            result->status == STATUS_SKIPPED && !needed ? TEST_SKIPPED : TEST_FAILED;
        suite_add(suite, group, result->strategy, result->time.median,
                  result->status == STATUS_OK ? passed : outcome,
                  result->status == STATUS_OK ? one->warning : result->reason);
    }
    for (size_t id = 0; required && id < STRATEGY_COUNT; id++) {
        if (required[id] && !case_result(one, strategy_list[id].name)) {
            suite_add(suite, group, strategy_list[id].name, NAN, TEST_FAILED,
                      "it is required, but was left out");
        }
    }
    if (one->link.error) {
        suite_add(suite, group, "the floor", NAN, TEST_FAILED, one->link.error);
    }
}

// A lone record is named without its host, so that its tests keep their history from one CI runner
// to the next.
static Label origin_of(const Record *record, bool has_peers) {
    const Host *host = &record->host;
    Label rank = isnan(host->rank) ? (Label){""} : label_of("rank %.0f, ", host->rank);
    if (has_peers || rank.text[0]) {
        return label_of("%.64s%sGPU %zu, %s", host->name ? host->name : "", host->name ? ", " : "",
                        record->device.index, rank.text);
    }
    return record->device.index > 0 ? label_of("GPU %zu, ", record->device.index) : (Label){""};
}

void report_junit(Text *out, const Record *records, size_t count,
                  const bool required[STRATEGY_COUNT], bool one_of_several_files) {
    Suite suite = {0};
    Text group = {0};
    bool simulated = false;
    for (const Record *record = records; record < records + count; record++) {
        Label origin = origin_of(record, count > 1 || one_of_several_files);
        simulated |= record->simulated;
        for (size_t c = 0; c < record->case_count; c++) {
            text_clear(&group);
            text_add(&group, "%s%.50s, %s", origin.text, pipeline_name(record),
                     describe_case(&record->cases[c]).text);
            add_case(&suite, text_string(&group), &record->cases[c], required);
        }
        if (record->partial) {
            suite_add(&suite, label_of("%s%s", origin.text, pipeline_name(record)).text,
                      "all cases", NAN, TEST_FAILED, "the measurement was stopped before its end");
        }
    }
    text_free_for(&group, out);
    suite_finish(&suite, "memstrat", simulated, out);
}
