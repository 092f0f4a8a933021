// Keeps threads and memory on the GPU's NUMA node; from another, copies can be several times
// slower.
#pragma once

#include "base/format.h"
#include "host/team.h"

#include <sched.h>

typedef struct {
    Label outcome; // In words, for the record.
    bool warning;  // The GPU has a node, and the process may be on another.
    bool bound;
    Team team;
    cpu_set_t before;
    void (*set_preferred)(int node);
} NumaBinding;

// libnuma is loaded at run time, if it is there. `root` goes before sysfs paths.
void numa_binding_begin(NumaBinding *binding, const char *root, const char *pci_bus_id,
                        bool wanted);
// Gives the threads their cores back.
void numa_binding_end(NumaBinding *binding);
