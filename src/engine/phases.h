// Marks where a serial strategy's upload, kernel and download begin: always as NVTX ranges, and in
// the untimed runs that ask for it, as CUDA events.
#pragma once

#include "base/device_facts.h"
#include "platform/handles.h"

#define PHASES_END LANE_COUNT

typedef struct {
    cudaEvent_t events[LANE_COUNT + 1]; // NULL in timed runs.
    bool in_range;
} Phases;

// `phase` is a Lane, or PHASES_END after the last.
bool phase_begin(Phases *phases, Lane phase, cudaStream_t stream, Error *error);
// Ends the NVTX range that a failed run left open.
void phases_close_range(Phases *phases);

bool phases_start_timing(Phases *phases, Error *error);
bool phases_read(const Phases *phases, double seconds[LANE_COUNT], Error *error);
void phases_stop_timing(Phases *phases, Error *error);
