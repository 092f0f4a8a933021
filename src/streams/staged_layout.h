// How streams-staged cuts a job, what its ring needs, and which tunings are worth a trial.
#pragma once

#include "base/thresholds.h"
#include "engine/choice.h"

// Whether the kernel needs all its data on the GPU at once.
bool staged_takes_whole(const Job *job);

// Chunks fill their slots, but for what is left at the end. That is cut unevenly in two, because
// nothing hides the last chunk's way back.
typedef struct {
    size_t slot_elements;
    size_t chunks;
    size_t last_start;
    size_t elements;
} StagedCuts;

StagedCuts staged_cuts(const Job *job, size_t slot_elements, size_t elements);
Share staged_chunk(const StagedCuts *cuts, size_t chunk);

size_t staged_slot_elements(const Job *job, size_t slot_bytes);
size_t staged_pinned_slots(const Tuning *tuning);
// One slot for each stream, or none.
size_t staged_device_bytes(const Tuning *tuning);

Tuning staged_fit(const Job *job, Tuning tuning);
Needs staged_needs(const Job *job, const Tuning *tuning);
void staged_propose(const Job *job, Shortlist *list);
