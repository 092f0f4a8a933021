// Measures every strategy on one workload.
#pragma once

#include "measure/machine.h"

// Fills in the case, which has its workload and settings. `alone` is NULL, or the same case as this
// GPU measured it alone. False only if measuring cannot go on.
bool measure_case(const Request *request, Machine *machine, Progress progress, const Case *alone,
                  Arena *memory, Case *one, Error *error);
