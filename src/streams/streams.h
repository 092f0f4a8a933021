// The strategies that overlap copies and kernels on streams.
#pragma once

#include "engine/choice.h"

extern const Strategy streams_strategy;
extern const Strategy streams_registered_strategy;
extern const Strategy streams_staged_strategy;

// Queues an execution of `streams`, for a caller that has other work; queues_finish then ends it.
bool streams_queue(Instance *self, const Execution *execution, Error *error);
