// Where a plan cuts the data, and what it needs. No CUDA.
#pragma once

#include "record/record.h"

enum {
    MAX_CHUNKS = 65536,
    MAX_STREAMS = 64,
    ENGINE_STREAMS = 3, // The per-engine schedule: upload, kernel, download.
};

// Gives a plan with all of its fields set no more chunks than elements, and no idle stream.
Plan plan_fitted(Plan plan, size_t elements);

// The rest take a fitted plan.

// The first element of a chunk; `elements` for the chunk after the last. No chunk is empty.
size_t plan_chunk_start(const Plan *plan, size_t elements, size_t chunk);
// No chunk has more elements than this.
size_t plan_slot_elements(const Plan *plan, size_t elements);
// How many chunks are on the GPU at once.
size_t plan_slots(const Plan *plan);
