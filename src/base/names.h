// Looks up names as people type them.
#pragma once

#include "base/error.h"

#define NAME_NOT_FOUND SIZE_MAX

// Ignores case, and takes '_' for '-'. NULL entries never match.
size_t name_find(const char *typed, const char *const *names, size_t count);

// Like name_find, but a miss is a usage error that suggests the nearest name. `what` is the kind
// of name, and `prefix` is shown before each.
size_t name_require(const char *typed, const char *const *names, size_t count, const char *what,
                    const char *prefix, Error *error);

// Whether it is the name, or the name with a slip or two.
bool name_resembles(const char *typed, const char *name);
