// The placeholders that give each rank of a launcher its own output names.
#pragma once

#include "base/text.h"
#include "platform/ranks.h"

// Whether the name has "{host}", "{rank}" or "{device}"; it may be NULL.
bool has_placeholder(const char *name, const char *placeholder);
void expand_placeholders(const char *name, const Launcher *launcher, size_t device, Text *out);
// Whether each rank makes another name of it. With `own_gpus`, ranks on a host have different
// devices.
bool tells_ranks_apart(const char *name, const Launcher *launcher, bool own_gpus);
