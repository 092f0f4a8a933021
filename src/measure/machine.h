// The machine that a measurement runs on.
#pragma once

#include "gpu/numa.h"
#include "measure/measure.h"
#include "pipeline/job.h"

typedef struct {
    Gpu gpu;
    NumaBinding binding;
    Job job; // With no workload or settings yet.
} Machine;

// Opens the GPU, binds to its node and describes both in the record. Close it whatever is returned.
bool machine_open(Machine *machine, const Request *request, Record *record, Error *error);
void machine_close(Machine *machine);

// The sizes, in elements, for a request that names none.
bool default_sizes(const Machine *machine, bool sweep, List *sizes, Error *error);
