// Files, through the reader and into every report.
#include "record/json.h"
#include "report/report.h"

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
    Record copy;
    record_to_json(record, &json);
    if (!record_from_json(json.data, json.length, &copy, &(Error){0})) {
        abort();
    }
    record_free(&copy);
    check_and_free(&json, false);
}

static void make_every_report(const Record *record) {
    Comparison comparison;
    compare_records(record, record, 0.05, &comparison, &(Error){0});
    for (PageKind kind = TERMINAL_PAGE; kind <= HTML_PAGE; kind++) {
        Page page = {.kind = kind, .columns = 80};
        report_records(&page, record, 1);
        report_comparison(&page, &comparison, (const char *[]){"a", "b"});
        check_and_free(&page.out, kind != TERMINAL_PAGE);
    }
    if (comparison.regressions > 0) {
        abort();
    }
    comparison_free(&comparison);
    Text out = {0};
    report_csv(&out, record, 1);
    report_trace(&out, record, 1);
    check_and_free(&out, false);
    check_round_trip(record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Record record;
    if (record_from_json((const char *)data, size, &record, &(Error){0})) {
        make_every_report(&record);
    }
    record_free(&record);
    return 0;
}
