// What a launcher such as srun says about this process, and the placeholders in output names.
#pragma once

#include "base/text.h"

#define UNKNOWN_RANKS SIZE_MAX

typedef struct {
    size_t ranks; // 0 without a launcher.
    size_t rank;
    size_t local_rank;
    size_t max_on_a_host; // All the ranks, if the launcher does not say.
    bool one_host;
} Launcher;

Launcher launcher_from_environment(void);

// Whether the name has "{host}", "{rank}" or "{device}"; it may be NULL.
bool has_placeholder(const char *name, const char *placeholder);
void expand_placeholders(const char *name, const Launcher *launcher, size_t device, Text *out);
// Whether each rank makes another name of it. With `own_gpus`, ranks on a host have different
// devices.
bool tells_ranks_apart(const char *name, const Launcher *launcher, bool own_gpus);
