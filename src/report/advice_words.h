// Advice in words: the answer, a few short lines, and how to act on it.
#pragma once

#include "base/format.h"
#include "report/page.h"
#include "results/advice.h"

void put_advice(Page *page, const Record *record, const Advice *advice);
const char *omission_reason(const Omission *omission);
// The line that memstrat_plan_create accepts; nothing for a strategy of a later release.
void say_tuning_line(Text *out, const Record *record, const Contender *contender);
// What a plan needs declared to be as fast as the GPU strategies that won the record's cases.
void put_declarations_of_winners(Page *page, const Record *record);
// Warns against a strategy that the page names.
void put_lapse(Page *page, const Lapse *lapse);
// What stands in a cell for want of a time: "WRONG", "FAILED" or "-".
const char *status_mark(Status status);
// "cpu gave a wrong result at 64 KiB"
Label describe_lapse(const Lapse *lapse);
