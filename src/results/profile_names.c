#include "results/profile_names.h"

const char *const site_kind_names[] = {"upload", "download", "allocate", "pin", "managed"};
const char *const host_kind_names[] = {NULL, "pageable", "pinned", "managed"};
const char *const fix_names[] = {NULL,       "pin",         "drop-in",
                                 "join",     "hoist",       "overlap",
                                 "prefetch", "read-mostly", "preferred-location"};
