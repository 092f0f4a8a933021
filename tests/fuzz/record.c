// Files, through the reader and into every report.
#include "cli/document.h"
#include "report/json.h"
#include "results/json.h"
#include "results/summary.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_and_free(Text *out, bool is_markup) {
    const char *text = text_string(out);
    if (out->failed || strchr(text, '\033') || (is_markup && strcasestr(text, "<script"))) {
        abort();
    }
    text_free(out);
}

static void check_round_trip(const Record *record) {
    Text json = {0};
    Records copy = {0};
    records_to_json(record, 1, NULL, &json);
    if (!records_from_json(json.data, json.length, &copy, &(Error){0})) {
        abort();
    }
    records_free(&copy);
    check_and_free(&json, false);
}

static void make_every_report(const Record *record) {
    Comparison comparison;
    Fleet fleet = {0};
    compare_records(record, record, (Gate){0.05}, &comparison, &(Error){0});
    fleet_add(&fleet, "a", record, &(Error){0});
    fleet_judge(&fleet, 0.1, &(Error){0});
    for (PageKind kind = TERMINAL_PAGE; kind <= HTML_PAGE; kind++) {
        Page page = {.kind = kind, .columns = 80};
        report_records(&page, record, 1);
        report_comparison(&page, &comparison, (const char *[]){"a", "b"});
        report_fleet(&page, &fleet);
        check_and_free(&page.out, kind != TERMINAL_PAGE);
    }
    if (comparison.by_change[CHANGE_SLOWER] + comparison.by_change[CHANGE_LOST] > 0) {
        abort();
    }
    comparison_free(&comparison);
    Text out = {0};
    report_csv(&out, record, 1);
    report_trace(&out, record, 1);
    report_junit(&out, record, 1, NULL, false);
    fleet_json(&out, &fleet);
    fleet_free(&fleet);
    check_and_free(&out, false);
    check_round_trip(record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Records records = {0};
    records_from_json((const char *)data, size, &records, &(Error){0});
    for (size_t i = 0; i < records.count && record_summarise(&records.items[i]); i++) {
        make_every_report(&records.items[i]);
    }
    records_free(&records);
    return 0;
}
