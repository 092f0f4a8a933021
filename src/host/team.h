// The host threads that fill, check, stage and compute.
#pragma once

#include "base/common.h"

typedef struct {
    size_t size;
} Team;

// One thread for each core that affinity, the cgroup's quota and OMP_NUM_THREADS allow.
Team team_of_allowed_cores(void);

// Calls `work` once for each worker from 0 to `workers` - 1, and returns when all are done.
// Workers must not wait for each other: OpenMP may grant fewer threads than were asked for.
typedef void (*Work)(void *context, size_t worker, size_t workers);
void team_run(Team team, size_t workers, Work work, void *context);

// How many workers are worth waking for this many bytes of plain memory traffic.
size_t team_workers_for(Team team, size_t bytes);

typedef struct {
    size_t first;
    size_t count;
} Share;

// A worker's part of `count` items. Parts start at multiples of `granule`.
Share share_of(size_t count, size_t granule, size_t worker, size_t workers);

// Writes to every page, so that no page fault is left for later. The contents are lost.
void team_touch(Team team, void *memory, size_t bytes);
// Reads one byte in every `stride`.
void team_read(Team team, const void *memory, size_t bytes, size_t stride);
// Starts the calling thread's helpers, so that a later team_run allocates nothing.
void team_wake(Team team);
// Ends this thread's idle workers. With more workers than cores, OpenMP lets all of them sleep
// between regions, which changes the times of small runs.
void team_dismiss(void);
