// How streams-staged cuts a job, what its ring needs, and which tunings are worth a trial.
#pragma once

#include "engine/choice.h"

// More streams than this make the copy engines share the link among chunks, which delays them all.
// Kernels that cross the link need more, to cover each other's launches.
enum { STREAMS_FOR_ENGINES = 3, STREAMS_FOR_KERNELS = 8 };
// With more pinned slots than streams, the threads can work ahead of the GPU.
enum { SLOTS_A_STREAM = 2 };
enum { FEW_FEEDERS = 4, DEFAULT_FEEDERS = 16, MOST_FEEDERS = 32 };

// In bytes of all the arrays. A short job is over before its data has left the cores' own caches,
// and a long one does not fit in the cache that they share.
#define SHORT_JOB (16 * MIB)
#define LONG_JOB (256 * MIB)

#define SMALLEST_CUT_SLOT (512 * KIB)
#define SMALL_PIECE (128 * KIB)
#define LARGEST_PIECE (512 * KIB)

// Whether the kernel needs all its data on the GPU at once.
bool staged_takes_whole(const Job *job);

// Chunks fill their slots, but for what is left at the end. That is cut unevenly in two, because
// nothing hides the last chunk's way back.
typedef struct {
    size_t slot_elements;
    size_t chunks;
    size_t last_start;
    size_t elements;
} StagedCuts;

StagedCuts staged_cuts(const Job *job, size_t slot_elements, size_t elements);
Share staged_chunk(const StagedCuts *cuts, size_t chunk);

size_t staged_slot_elements(const Job *job, size_t slot_bytes);
size_t staged_pinned_slots(const Tuning *tuning);
// One slot for each stream, or none.
size_t staged_device_bytes(const Tuning *tuning);

Tuning staged_fit(const Job *job, Tuning tuning);
Needs staged_needs(const Job *job, const Tuning *tuning);
void staged_propose(const Job *job, Shortlist *list);
