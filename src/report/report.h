// Everything that memstrat shows, as functions of records. No CUDA.
#pragma once

#include "record/comparison.h"
#include "record/record.h"
#include "report/page.h"

// The whole document: tables, timelines and advice, and in HTML the charts.
void report_records(Page *page, const Record *records, size_t count);
// Only the answer to Record.situation.
void report_advice(Page *page, const Record *record);
void report_comparison(Page *page, const Comparison *comparison, const char *const paths[2]);
void report_devices(Page *page, const Device *devices, size_t count, bool simulated);

// One row for each result.
void report_csv(Text *out, const Record *records, size_t count);
// Chrome's trace format, which Perfetto opens.
void report_trace(Text *out, const Record *records, size_t count);
