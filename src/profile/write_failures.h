// How a process that cannot write its trace says why. It is System V shared memory, which takes no
// descriptor, inode or disk, and which a process of another user can reach.
#pragma once

#include "base/common.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/shm.h>

// Holds the segment's number.
#define WRITE_FAILURES_VARIABLE "MEMSTRAT_PROFILE_FAILURES"

typedef struct {
    uint64_t key;         // The number may have gone to a stranger, once the profile has ended.
    atomic_int processes; // That have events which are not in their files.
    atomic_int cause;     // The latest errno.
} WriteFailures;

// NULL if it cannot be reached.
static inline WriteFailures *attach_write_failures(int segment) {
    void *memory = shmat(segment, NULL, 0);
    return (intptr_t)memory == -1 ? NULL : memory;
}

static inline uint64_t write_failures_key(const char *folder) {
    return hash_add(1, folder, strlen(folder));
}
