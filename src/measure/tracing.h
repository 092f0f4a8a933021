// Records when each engine was busy during one extra run.
#pragma once

#include "measure/runner.h"
#include "platform/activity.h"
#include "results/record.h"

// Keeps what began at a time or later, in order, and adds up its migrations. The split is by time,
// as CUPTI may give two equal runs different numbers of records.
void keep_activities_from(ActivityLog *log, uint64_t from_ns, Migration *migration);

// Without a tracer it falls back on events, which can show only a serial strategy's phases.
bool trace_run(Runner *runner, const Reference *reference, Arena *memory, Trace *trace,
               Error *error);
