// Keeps threads and memory on the GPU's NUMA node; from another, copies can be several times
// slower.
#pragma once

#include "base/format.h"

#include <sched.h>

typedef struct {
    const char *root; // Goes before sysfs paths.
    int node;         // From numa_node_of.
    bool wanted;
    size_t sharer;  // This thread's place among those
    size_t sharers; // that divide the node's cores between them; 0 or 1 if it has them all.
} NumaWish;

typedef struct {
    Label outcome; // In words, for the record.
    bool warning;  // The GPU has a node, and the process may be on another.
    bool moved_threads;
    bool set_policy;
    cpu_set_t before;
} NumaBinding;

// Negative if the system names none.
int numa_node_of(const char *root, const char *pci_bus_id);

// Binds the calling thread and its workers, within what the user or a launcher has already chosen.
void numa_binding_begin(NumaBinding *binding, NumaWish wish);
// Gives the threads their cores back.
void numa_binding_end(NumaBinding *binding);
