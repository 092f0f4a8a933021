// streams-staged for a kernel that needs all its data on the GPU at once. Nothing overlaps the
// kernel, but the copies around it run at the speed of the link.
#pragma once

#include "engine/strategy.h"
#include "staging/bounce_buffers.h"

// The instance's state.
typedef struct {
    OwnedArrays device;
    BounceBuffers bounce;
} Whole;

bool whole_create(Instance *self, Error *error);
bool whole_execute(Instance *self, const Execution *execution, Error *error);
void whole_destroy(Instance *self, Error *error);
