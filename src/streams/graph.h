// Records an execution of `streams` as a CUDA graph, which one call then replays.
#pragma once

#include "streams/schedules.h"

typedef bool (*QueueAll)(Instance *self, const Execution *execution, Error *error);

// Drops the graph. If there is an execution and the tuning asks for a graph, it records a new one.
bool graph_record_anew(Instance *self, const Execution *execution, QueueAll queue, Error *error);
// Whether there is one for just these arrays and arguments.
bool graph_serves(const Instance *self, const Execution *execution);
// On the first stream.
bool graph_replay(const Instance *self, Error *error);
