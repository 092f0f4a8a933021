// One extra run of a strategy, with a record of when each engine worked.
#pragma once

#include "measure/runner.h"

// Without CUPTI the trace holds what events can truly tell: the phases of a serial strategy, and
// nothing of one that overlaps. Spans and notes are allocated from `memory`.
bool trace_run(Runner *runner, bool serial, const Reference *reference, Arena *memory, Trace *trace,
               Error *error);
