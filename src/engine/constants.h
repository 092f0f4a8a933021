// The copy of a job's constant arrays in device memory.
#pragma once

#include "engine/execution.h"
#include "staging/bounce_buffers.h"

// Zero it, and keep it where it is.
typedef struct {
    const Job *job;
    Buffer device;
    Buffer kept; // What the GPU has, in pinned memory, to compare with;
    BounceBuffers
        bounce; // or, for constants that are too large to keep twice, the way to upload them.
    bool is_kept[MAX_ARRAYS];
    const char *sources[MAX_ARRAYS]; // Where each came from; NULL if it must be looked at again.
    uint64_t name;                   // That the caller gave them.
} Constants;

bool constants_create(Constants *constants, const Job *job, Error *error);
// Accepts a zeroed struct.
void constants_destroy(Constants *constants, Error *error);
// Uploads each and waits, unless it equals its kept copy or the caller vouches for it.
bool constants_load(Constants *constants, const Execution *execution, cudaStream_t stream,
                    Error *error);
// Ends what the caller has vouched for.
void constants_forget(Constants *constants);
