// Parts of a record in words.
#pragma once

#include "base/format.h"
#include "results/series.h"

// The parts of a tuning that the standalone programs have.
#define STANDALONE_PARTS                                                                           \
    (1U << PART_CHUNKS | 1U << PART_STREAMS | 1U << PART_CHUNK_SIZES | 1U << PART_COPIES |         \
     1U << PART_SLOT | 1U << PART_THREADS | 1U << PART_DOWNLOAD_PIECE)

// Each is "" when everything has its default. Settings that no strategy of a case takes are left
// out.
Label describe_settings(const Case *one); // "4 chunks, block 128"
Label describe_variant(const Case *one);  // "work 100, 4 passes, 4 chunks"

Label describe_size(const Workload *workload);     // "256 MiB"
Label describe_workload(const Workload *workload); // "256 MiB, work 100"
Label describe_case(const Case *one);              // "256 MiB, work 100, 4 chunks"

// "the host changing 1% of the in-place data after every 10 steps"; "" if it takes no turn.
Label describe_host_turns(const Workload *workload);

// As the options that ask for it. The first starts with a space.
Label describe_workload_options(const Workload *workload);
Label describe_tuning_options(const Tuning *tuning);
// It has so few results that the reader must have named the strategies, and wants to hear of each.
bool has_picked_strategies(const Case *one);
// How a strategy ran, with the options that repeat it; "" if there is nothing to say.
Label describe_tuning(const Result *result);

// How `streams` or `streams-registered` ran, as in "ran as a single chunk". It is "" for chunks on
// several streams with cudaMemcpyAsync, which is what the name promises, and for other strategies.
Label describe_streams_form(const Case *one, const Result *result);

Label describe_roster(const Roster *roster);          // "a, b and c"
Label describe_pcie(size_t generation, size_t width); // "PCIe 5 x16"
extern const char *const group_titles[GROUP_COUNT];

const char *device_name(const Record *record);
