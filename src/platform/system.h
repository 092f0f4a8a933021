// What Linux says about this machine. `root` goes before every path; it is "" outside tests.
#pragma once

#include "base/format.h"

// What follows `key` on the first line that starts with it, trimmed; "" if there is none.
Label system_read(const char *root, const char *path, const char *key);

// The processor's name; "" if the system gives none. Arm's kernel gives only numbers.
Label system_cpu_name(const char *root);

// Bytes that can be allocated without swapping or passing a cgroup's limit; SIZE_MAX if unknown.
size_t system_available_memory(const char *root);
// Cores' worth of time that the cgroups allow, rounded up; SIZE_MAX without a quota.
size_t system_core_quota(const char *root);

// Before Linux 5.12, a write after a fork can move memory that is pinned in place, and leave the
// GPU with the old pages.
bool system_fork_keeps_pins(const char *root);

typedef struct {
    bool read_only;
    bool of_a_file;
} Mapping;

// How this process has mapped an address; neither, if that is unknown.
Mapping system_mapping_of(const void *address);
