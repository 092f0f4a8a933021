// The copy of a job's constant arrays in device memory.
#pragma once

#include "engine/execution.h"
#include "gpu/memory.h"

typedef struct {
    const Gpu *gpu;
    Buffer device;
    char *kept; // What was uploaded, if that is small; else NULL.
    bool is_kept;
    Arrays source; // No shape while nothing is uploaded.
    ConstantsKey key;
} Constants;

bool constants_create(Constants *constants, const Job *job, Error *error);
// Accepts a zeroed struct.
void constants_destroy(Constants *constants, Error *error);
// Uploads them and waits, unless they are known to be there already.
bool constants_load(Constants *constants, const Execution *execution, cudaStream_t stream,
                    Error *error);
void constants_forget(Constants *constants);
