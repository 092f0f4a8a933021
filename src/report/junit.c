#include "report/junit.h"

#include "analysis/metrics.h"
#include "base/escape.h"
#include "report/describe.h"
#include "report/report.h"

#include <math.h>

static void put_attribute(Text *out, const char *name, const char *value) {
    text_add(out, " %s=\"", name);
    escape_html(out, value);
    text_put(out, "\"");
}

void suite_add(Suite *suite, const char *group, const char *name, double seconds,
               TestOutcome outcome, const char *message) {
    Text *out = &suite->cases;
    bool warns = outcome == TEST_WARNED;
    outcome = warns ? TEST_PASSED : outcome;
    suite->counts[outcome]++;
    text_put(out, "  <testcase");
    put_attribute(out, "classname", group);
    put_attribute(out, "name", name);
    text_add(out, " time=\"%.9f\"", isfinite(seconds) ? seconds : 0);
    if (outcome != TEST_PASSED) {
        text_put(out, outcome == TEST_SKIPPED ? "><skipped" : "><failure");
        put_attribute(out, "message", message ? message : "");
    }
    if (warns) {
        text_put(out, "><system-out>Warning: ");
        escape_html(out, message);
        text_put(out, "</system-out></testcase>\n");
    } else {
        text_put(out, outcome == TEST_PASSED ? "/>\n" : "/></testcase>\n");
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
    out->failed |= suite->cases.failed;
    text_free(&suite->cases);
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

void report_junit(Text *out, const Record *records, size_t count,
                  const bool required[STRATEGY_COUNT]) {
    Suite suite = {0};
    bool simulated = false;
    for (const Record *record = records; record < records + count; record++) {
        Label where = count > 1
                          ? label_of("%.60s, GPU %zu, ", record->host.name ? record->host.name : "",
                                     record->device.index)
                          : (Label){""};
        simulated |= record->simulated;
        for (size_t c = 0; c < record->case_count; c++) {
            add_case(&suite,
                     label_of("%s%.50s, %s", where.text, pipeline_name(record),
                              describe_case(&record->cases[c]).text)
                         .text,
                     &record->cases[c], required);
        }
        if (record->partial) {
            suite_add(&suite, label_of("%s%s", where.text, pipeline_name(record)).text, "all cases",
                      NAN, TEST_FAILED, "the measurement was stopped before its end");
        }
    }
    suite_finish(&suite, "memstrat", simulated, out);
}
