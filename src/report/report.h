// Everything that memstrat shows, as functions of records. No CUDA.
#pragma once

#include "report/page.h"
#include "results/comparison.h"
#include "results/fleet.h"

// A document is a beginning, a section for each record, and an end. A measurement's section has
// its tables, timelines and advice, and in HTML the charts.
void report_begin(Page *page, const Record *records, size_t count, const char *subject);
void report_measurement(Page *page, const Record *record);
void report_boost(Page *page, const Record *record);
void report_end(Page *page, const Record *records, size_t count, bool any_measurement);
// Only the answer to Record.situation.
void report_advice(Page *page, const Record *record);
void report_comparison(Page *page, const Comparison *comparison, const char *const paths[2]);
void report_devices(Page *page, const Device *devices, size_t count, bool simulated);

void report_fleet(Page *page, const Fleet *fleet);

// Test results for CI. A `required` strategy that did not run is a failure; the list may be NULL.
void report_junit(Text *out, const Record *records, size_t count,
                  const bool required[STRATEGY_COUNT], bool one_of_several_files);
void comparison_junit(Text *out, const Comparison *comparison);

void fleet_json(Text *out, const Fleet *fleet);
void fleet_csv(Text *out, const Fleet *fleet);
void fleet_junit(Text *out, const Fleet *fleet);

// One row for each result.
void report_csv(Text *out, const Record *records, size_t count);
// Chrome's trace format, which Perfetto opens.
void report_trace(Text *out, const Record *records, size_t count);
