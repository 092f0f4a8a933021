#include "report/report.h"

#include "report/advice_words.h"
#include "report/describe.h"
#include "report/sections.h"
#include "report/table.h"
#include "results/metrics.h"

// Beyond this many cases, a page with a section for each is too large to be of use.
enum { MAX_DETAILED_CASES = 100 };

static void put_title(Page *page, const Record *record) {
    Label what = record->case_count == 1 ? describe_case(&record->cases[0])
                                         : format_count(record->case_count, "case");
    Label which = page->record_number && record->host.name && record->device.name
                      ? label_of(" (GPU %zu of %s)", record->device.index, record->host.name)
                      : (Label){""};
    page_heading(page, 1, "%s%s on %s%s: %s", record->simulated ? "SIMULATED " : "",
                 pipeline_name(record), device_name(record), which.text, what.text);
    if (record->simulated) {
        page_paragraph(page, ALARM,
                       "SIMULATED: the CUDA simulator ran this on the CPU. It checks logic; none "
                       "of these times is a GPU's.");
    }
    if (record->partial) {
        page_paragraph(page, ALARM, "PARTIAL: the measurement was stopped before its end.");
    }
}

static void put_own_advice(Page *page, const Record *record) {
    Advice advice;
    advise(record, &advice);
    put_advice(page, record, &advice);
}

void report_advice(Page *page, const Record *record) {
    section_check_warnings(page, record);
    put_own_advice(page, record);
}

// Advice takes the verdict's place, unless there is a wrong or failed result to warn of.
static void put_conclusion(Page *page, const Record *record, const Sweep *sweep) {
    bool advised = record->situation.workload.elements > 0;
    bool troubled = record_tally(record).first_bad != NULL;
    if (record->given) {
        page_paragraph(page, PLAIN, "Measured on your own data for %s.", record->given);
    }
    if (record->expected && record_tally(record).by_status[STATUS_OK] > 0) {
        page_paragraph(page, PLAIN,
                       "With plain copies the kernel gave the expected values of %s, and each "
                       "strategy was checked against that result.",
                       record->expected);
    }
    if (!advised || troubled) {
        Text words = {0};
        verdict_in_words(record, sweep, &words);
        page_take_paragraph(page, troubled ? ALARM : STRONG, &words);
    }
    Text unified = {0};
    if (!advised) {
        unified_verdict_in_words(record, &unified);
    }
    page_take_paragraph(page, PLAIN, &unified);
    if (advised) {
        put_own_advice(page, record);
    } else {
        put_declarations_of_winners(page, record);
    }
}

// The timeline stands next to the verdict: last on a terminal, and first in a document.
static void put_case(Page *page, CaseView view) {
    if (page->kind == TERMINAL_PAGE) {
        section_case(page, view);
    }
    section_timeline(page, view);
    if (page->kind != TERMINAL_PAGE) {
        if (timeline_length(view.one) > 0) {
            page_heading(page, 2, "Timed runs");
        }
        section_case(page, view);
    }
}

static void put_cases(Page *page, const Record *record, const Sweep *sweep) {
    if (record->case_count == 1) {
        put_case(page, (CaseView){record, &record->cases[0]});
        return;
    }
    section_sweep(page, record, sweep);
    bool detailed = page->kind == HTML_PAGE && record->case_count <= MAX_DETAILED_CASES;
    if (detailed && record->case_count > 0) {
        page_heading(page, 2, "Each case");
    }
    for (size_t i = 0; i < sweep->count; i++) {
        CaseView view = {record, sweep->cases[i]};
        if (detailed || timeline_length(view.one) > 0) {
            page_begin_details(page, describe_case(view.one).text);
            put_case(page, view);
            page_end_details(page);
        }
    }
}

// On a terminal the eye lands at the end; in a document, at the start.
void report_measurement(Page *page, const Record *record) {
    Sweep sweep;
    if (!sweep_open(record, &sweep)) {
        page->out.failed = true;
        return;
    }
    bool terminal = page->kind == TERMINAL_PAGE;
    put_title(page, record);
    if (!terminal) {
        put_conclusion(page, record, &sweep);
        section_warnings(page, record);
    }
    put_cases(page, record, &sweep);
    section_troubles(page, record);
    if (terminal) {
        section_warnings(page, record);
        put_conclusion(page, record, &sweep);
    } else {
        section_machine(page, record);
    }
    sweep_close(&sweep);
}

static void section_strategies(Page *page, const Record *records, size_t count) {
    Roster roster = {0};
    for (const Record *record = records; record < records + count; record++) {
        for (size_t c = 0; c < record->case_count; c++) {
            for (size_t r = 0; r < record->cases[c].result_count; r++) {
                roster_add(&roster, record->cases[c].results[r].strategy);
            }
        }
    }
    page_heading(page, 2, "Strategies");
    Table table = table_begin(page, "ll", "strategy|what it does");
    for (size_t i = 0; i < roster.count; i++) {
        TABLE_CELLS(&table, roster.names[i], strategy_info(roster.names[i])->summary);
    }
    table_end(&table);
}

void report_begin(Page *page, const Record *records, size_t count, const char *subject) {
    if (page->kind == HTML_PAGE) {
        Label title = count > 0 && records->boost.command
                          ? label_of("%.90s under boost", subject)
                          : label_of("%.90s on %.90s", subject, device_name(records));
        html_begin(page, title.text);
    }
    if (page->kind != TERMINAL_PAGE) {
        section_together(page, records, count);
    }
}

void report_end(Page *page, const Record *records, size_t count, bool any_measurement) {
    if (any_measurement) {
        (page->kind == TERMINAL_PAGE ? section_together : section_strategies)(page, records, count);
    }
    if (page->kind == HTML_PAGE && any_measurement) {
        html_method(page);
    }
    if (page->kind == HTML_PAGE) {
        html_end(page);
    }
}
