// What the public handle holds, and what the files of the public API share.
#pragma once

#include "runtime/frames.h"

struct memstrat_plan {
    memstrat_pipeline pipeline;
    Shape shape;
    Arena memory;
    Gpu gpu;
    Job job;
    bool device_is_open;
    Frames frames;
    MemoryKind liked;
    Text tuning;
    const char *last_strategy;
};

// Keeps an error's text for memstrat_last_error.
memstrat_code conclude(const Error *error);
// Gathers the caller's two lists of pointers.
bool arrays_from_lists(const memstrat_plan *plan, const void *const *inputs, void *const *outputs,
                       size_t count, Arrays *host, Error *error);
// NULL unbinds.
bool bind_all(memstrat_plan *plan, const Arrays *host, Error *error);
