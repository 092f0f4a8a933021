#include "report/report.h"

#include "record/describe.h"
#include "report/sections.h"
#include "report/table.h"

#include <math.h>
#include <string.h>

static void put_differences(Page *page, const Comparison *comparison) {
    Fact first[MACHINE_FACTS];
    Fact second[MACHINE_FACTS];
    machine_facts(comparison->first, first);
    machine_facts(comparison->second, second);
    Table table = table_begin(page, "lll");
    table_header(&table, "what differs|A|B");
    bool any = false;
    for (size_t i = 0; i < MACHINE_FACTS; i++) {
        const char *a = first[i].value ? first[i].value : "-";
        const char *b = second[i].value ? second[i].value : "-";
        if (strcmp(a, b) != 0) {
            any = true;
            table_cell(&table, PLAIN, first[i].name);
            table_cell(&table, PLAIN, a);
            table_cell(&table, PLAIN, b);
        }
    }
    table_end(&table);
    if (!any) {
        page_paragraph(page, PLAIN, "Nothing recorded differs between the two machines.");
    }
}

static void put_pairings(Page *page, const Comparison *comparison) {
    Table table = table_begin(page, "llrrrl");
    table_header(&table, "case|strategy|A|B|time|B is");
    for (size_t i = 0; i < comparison->count; i++) {
        const Pairing *pairing = &comparison->pairings[i];
        double a = pairing->first ? pairing->first->time.median : NAN;
        double b = pairing->second ? pairing->second->time.median : NAN;
        bool alone = !pairing->first || !pairing->second;
        Label verdict =
            label_of("%s%s%s", alone ? "no partner: " : "", change_names[pairing->change],
                     pairing->regression ? ": REGRESSION" : "");
        table_cell(&table, PLAIN, describe_case(pairing->one).text);
        table_cell(&table, PLAIN, pairing->strategy);
        table_cell(&table, PLAIN, format_seconds(a).text);
        table_cell(&table, PLAIN, format_seconds(b).text);
        table_cell(&table, PLAIN, b / a < 1e6 ? label_of("%+.1f%%", 100 * (b / a - 1)).text : "-");
        table_cell(&table, pairing->regression ? ALARM : PLAIN, verdict.text);
    }
    table_end(&table);
}

static void put_summary(Page *page, const Comparison *comparison) {
    Text words = {0};
    text_add(&words, "%s matched", format_count(comparison_matches(comparison), "result").text);
    for (Change change = 0; change < CHANGE_COUNT; change++) {
        if (comparison->by_change[change] > 0) {
            text_add(&words, ", %zu %s", comparison->by_change[change], change_names[change]);
        }
    }
    if (!isnan(comparison->threshold)) {
        text_add(&words, "; %s above %g%%",
                 format_count(comparison->regressions, "regression").text,
                 100 * comparison->threshold);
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
    put_summary(page, comparison);
}
