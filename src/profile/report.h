// The report on a profile.
#pragma once

#include "report/page.h"
#include "results/record.h"

void report_profile(Page *page, const Record *record);
// The picture in it.
void report_profile_timeline(Page *page, const Record *record);
