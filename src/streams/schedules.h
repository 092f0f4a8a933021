// The state of `streams`, and the orders of work that the tuner tries beside the textbook one.
#pragma once

#include "engine/strategy.h"

// An instance's state starts with it.
typedef struct {
    Buffer slots; // In device memory. Each holds a chunk of every array.
    size_t slot_bytes;
    size_t slot_elements;
    size_t *starts; // Of each chunk, and then the number of elements.

    cudaEvent_t done[ENGINE_STREAMS + 1][LANE_COUNT]; // Per-engine only: each slot's latest stages.

    cudaGraphExec_t graph;
    Execution recorded; // What the graph works on.
    char arguments[MEMSTRAT_MAX_ARGUMENT_SIZE];
    bool recording;
} Streams;

// Works out the chunks, and creates the events.
bool schedule_create(Instance *self, Error *error);
void schedule_destroy(Instance *self, Error *error);

// A count below the plan's ends in an earlier chunk.
Arrays chunk_of(const Instance *self, const Arrays *whole, size_t chunk);
// NULL if the kernel works on host memory.
char *slot_for(const Instance *self, size_t chunk);

bool is_textbook(const Tuning *tuning);
// Queues every chunk, for any other tuning.
bool schedule_queue(Instance *self, const Execution *execution, Error *error);
