// The parts that report_records puts together.
#pragma once

#include "base/format.h"
#include "record/record.h"
#include "record/series.h"
#include "report/page.h"

// A case's chart needs to know its record too.
typedef struct {
    const Record *record;
    const Case *one;
} CaseView;

void verdict_in_words(const Record *record, const Sweep *sweep, Text *out);

void section_case(Page *page, CaseView view);
// Results that are not ok, and limits that failed, each reason once.
void section_troubles(Page *page, const Record *record);
void section_sweep(Page *page, const Record *record, const Sweep *sweep);
void section_timeline(Page *page, CaseView view);
void section_machine(Page *page, const Record *record);

// A case within its series: its size, or what else sets it apart.
Label point_label(const Series *series, size_t index);

// The time axis that all traces of a case share; 0 if it has none.
double timeline_length(const Case *one);
// The lanes as text, for the terminal and Markdown.
void draw_lanes(Text *out, const Result *result, double length_s, size_t columns, bool unicode);

typedef struct {
    const char *name;
    const char *value; // NULL if unknown.
    Label number;      // What `value` points to, when it is not the record's own text.
} Fact;

enum { DEVICE_FACTS = 18, MACHINE_FACTS = DEVICE_FACTS + 7 };

// Always the same facts in the same order, so that two machines can be set side by side.
void machine_facts(const Record *record, Fact facts[MACHINE_FACTS]);

void html_begin(Page *page, const Record *first);
void html_end(Page *page);
