// What a launcher such as srun says about this process.
#pragma once

#include "platform/affinity.h"

#define UNKNOWN_RANKS SIZE_MAX

typedef struct {
    size_t ranks; // 0 without a launcher.
    size_t rank;
    size_t local_rank;
    size_t max_on_a_host; // All the ranks, if the launcher does not say.
    bool one_host;
    size_t local_ranks; // 0 if the launcher does not say.
    const char *mark;   // A variable that only its ranks have.
} Launcher;

Launcher launcher_from_environment(void);
// The affinity of the launcher itself, which stands for the job's cores on this host.
cpu_set_t launcher_cores(const Launcher *launcher);
// How many of the host's ranks run on the `cores` that one of them is bound to.
size_t ranks_sharing(size_t cores, size_t job_cores, size_t local_ranks);
