// What memstrat_check asks of a plan: auditing its kernel on the caller's data, running it whole if
// cutting changes its result, and comparing executions with the plain route.
#pragma once

#include "plan/handle.h"

// Whether trials can launch the kernel on parts of their data without the risk of a fault.
bool checks_allow_trials(const memstrat_plan *plan, const Arrays *sample, bool *allowed,
                         Error *error);

// executor_run, or with a `ticket` executor_submit, after the checks that are due.
bool run_checked(memstrat_plan *plan, Arrays *host, uint64_t constants, uint64_t *ticket,
                 Error *error);
