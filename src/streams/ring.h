// The state and functions of `streams`, on which streams-registered builds.
#pragma once

#include "engine/strategy.h"

typedef struct {
    size_t *starts; // Of each chunk, and then the number of elements.
    Buffer memory;
    size_t slot_bytes;
    size_t slot_elements;
    cudaEvent_t done[ENGINE_STREAMS + 1][LANE_COUNT]; // Per-engine only: each slot's latest stages.
    cudaGraphExec_t graph;
    Execution recorded; // What the graph works on.
    char arguments[MEMSTRAT_MAX_ARGUMENT_SIZE];
    cudaEvent_t junction;
    bool recording;
} Ring;

// An instance's state starts with its Ring.
bool ring_create(Instance *self, Error *error);
bool ring_bind(Instance *self, const Execution *execution, Error *error);
bool ring_execute(Instance *self, const Execution *execution, Error *error);
bool ring_start(Instance *self, const Execution *execution, Error *error);
bool ring_reset(Instance *self, const Arrays *host, int poison, Error *error);
void ring_destroy(Instance *self, Error *error);
