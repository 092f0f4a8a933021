// A caller's buffers for the public plan API, with guard bytes around them.
#pragma once

#include "base/tuning_line.h"
#include "engine/choice.h"
#include "plan/catalogue.h"
#include "verify/reference.h"

// It points into itself, so it cannot be copied.
typedef struct {
    memstrat_pipeline pipeline;
    Shape shape;
    Arena memory;
    Gpu gpu;
    Job job;
    Buffer buffers[MAX_ARRAYS];
    Arrays arrays;
    const void *inputs[MEMSTRAT_MAX_ARRAYS];
    void *outputs[MEMSTRAT_MAX_ARRAYS];
    size_t runs;
    size_t constants_seed; // What the constants hold.
    Error error;           // Why the last run was not right.
} Guarded;

// Each array starts `skew` of its values after an aligned address.
void guarded_open(Guarded *data, const memstrat_pipeline *pipeline, size_t elements,
                  MemoryKind kind, size_t skew);
void guarded_close(Guarded *data);

// Quick, and bound to the buffers.
memstrat_plan_options guarded_options(const Guarded *data, const char *strategy);
// With the strategy and tuning of a saved line. NULL if the machine or the shape rules it out.
memstrat_plan *guarded_plan(Guarded *data, Choice choice, bool bound);

// New inputs for `count` elements, poison in the outputs, and guard bytes everywhere else.
void guarded_fill(Guarded *data, size_t count);
// Whether the outputs are right, and the inputs and guard bytes as they were.
bool guarded_check(Guarded *data, size_t count);
// Fills, executes and checks.
bool guarded_run(Guarded *data, memstrat_plan *plan, size_t count);
