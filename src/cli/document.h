#pragma once

#include "report/report.h"

// The whole document for any mix of measurements and profiles.
void report_records(Page *page, const Record *records, size_t count);
