// The names of a profile's kinds, in files and reports; NULL for an unset value.
#pragma once

#include "results/profile.h"

extern const char *const site_kind_names[SITE_KIND_COUNT];
extern const char *const host_kind_names[HOST_KIND_COUNT];
extern const char *const fix_names[FIX_COUNT];
