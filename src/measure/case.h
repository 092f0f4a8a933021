// Measures every strategy on one workload.
#pragma once

#include "measure/machine.h"
#include "verify/reference.h"

// Fills in the case, which has its workload and settings. `alone` is NULL, or the same case as this
// GPU measured it alone. False only if measuring cannot go on.
bool measure_case(const Request *request, Machine *machine, Progress progress, const Case *alone,
                  Arena *memory, Case *one, Error *error);

// Sums up the right output, so that gates and fleets can compare it within its tolerance. There is
// no summary if the checksums of the results say it all.
OutputSummary summarise_output(const Reference *reference, Arena *memory);
