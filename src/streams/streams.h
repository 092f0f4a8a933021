// The strategies that overlap copies and kernels on streams.
#pragma once

#include "engine/choice.h"

extern const Strategy streams_strategy;
extern const Strategy streams_registered_strategy;
extern const Strategy streams_staged_strategy;

// The functions of `streams`, on which streams-registered and hybrid build.
bool streams_create(Instance *self, Error *error);
bool streams_bind(Instance *self, const Execution *execution, Error *error);
bool streams_start(Instance *self, const Execution *execution, Error *error);
bool streams_execute(Instance *self, const Execution *execution, Error *error);
bool streams_reset(Instance *self, const Arrays *host, int poison, Error *error);
void streams_destroy(Instance *self, Error *error);

#define STREAMS_FUNCTIONS                                                                          \
    .fit = streams_fit, .needs = streams_needs, .propose = streams_propose,                        \
    .create = streams_create, .execute = streams_execute, .start = streams_start,                  \
    .reset = streams_reset
