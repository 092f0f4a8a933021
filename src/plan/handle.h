// What the public handle holds, and what the files of the public API share.
#pragma once

#include "plan/executor.h"
#include "platform/call.h"

typedef struct {
    memstrat_check level;
    size_t audited;  // The count of the latest audit that passed.
    bool saw_blanks; // Its inputs hardly varied.
    Error warning;
    // Once the kernel has been found to need whole arrays:
    Shape whole;         // The job's shape.
    Text earlier_tuning; // The caller may still hold it.
} Checks;

struct memstrat_plan {
    memstrat_pipeline pipeline;
    Shape shape;
    Arena memory;
    Gpu gpu;
    Job job;
    bool device_is_open;
    Executor executor;
    MemoryKind liked;
    Text tuning;
    Checks checks;
    unsigned generation; // Of the process that made it.
};

// Gathers the caller's two lists of pointers, with the plan's own origin and arguments.
bool arrays_from_lists(const memstrat_plan *plan, const void *const *inputs, void *const *outputs,
                       size_t count, Arrays *host, Error *error);
// In the child of a fork, a plan on the CPU goes on without its GPU, and any other fails.
bool plan_suits_this_process(memstrat_plan *plan, Error *error);
