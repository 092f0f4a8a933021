// The parts that report.c puts together.
#pragma once

#include "base/format.h"
#include "report/page.h"
#include "results/record.h"
#include "results/series.h"

// A case's chart needs to know its record too.
typedef struct {
    const Record *record;
    const Case *one;
} CaseView;

void verdict_in_words(const Record *record, const Sweep *sweep, Text *out);

// Unified memory against explicit copies, like for like.
void unified_verdict_in_words(const Record *record, Text *out);

void section_case(Page *page, CaseView view);
// What was not verified, each reason once.
void section_troubles(Page *page, const Record *record);
// What the checks could not prove, and what they changed.
void section_check_warnings(Page *page, const Record *record);
// That, and what about the machine may have distorted the times.
void section_warnings(Page *page, const Record *record);
// Nothing unless the records are of GPUs that were measured at the same moment.
void section_together(Page *page, const Record *records, size_t count);
void section_sweep(Page *page, const Record *record, const Sweep *sweep);
void section_timeline(Page *page, CaseView view);
void section_machine(Page *page, const Record *record);

// A case within its series: its size, or what else sets it apart.
Label point_label(const Series *series, size_t index);

// The time axis that all traces of a case share; 0 if it has none.
double timeline_length(const Case *one);
extern const char *const gap_words[];
enum { MAX_COVERED_CELLS = 760 };
// Adds how much of each cell's time the lane was busy to `busy`, which has one place more.
void lane_cover(const Trace *trace, Lane lane, double cell_s, size_t cells, double *busy);
// The lanes as text, for the terminal and Markdown.
void put_lanes(Page *page, const Result *result, double length_s);

typedef struct {
    const char *name;
    const char *value; // NULL if unknown.
    Label number;      // What `value` points to, when it is not the record's own text.
    double measured;   // If above 0, the value is a measurement, which differs a little every time.
} Fact;

enum { DEVICE_FACTS = 23, MACHINE_FACTS = DEVICE_FACTS + 16 };

// Always the same facts in the same order, so that two machines can be set side by side.
void machine_facts(const Record *record, Fact facts[MACHINE_FACTS]);

void html_begin(Page *page, const char *title);
void html_method(Page *page);
void html_end(Page *page);
