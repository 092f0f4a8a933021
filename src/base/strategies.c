#include "base/strategies.h"

#include "base/names.h"

#include <limits.h>
#include <string.h>

#define TAKES(part) (1U << PART_##part)
#define ROUTE_OPTIONS (TAKES(COPIES) | TAKES(DIRECT) | TAKES(DOWNLOAD_PIECE))
#define STREAMS_OPTIONS                                                                            \
    (TAKES(SCHEDULE) | TAKES(CHUNK_SIZES) | TAKES(CHUNKS) | TAKES(STREAMS) | TAKES(GRAPH) |        \
     ROUTE_OPTIONS)

const char *const memory_names[] = {"malloc", "pinned", "managed"};

// The first seven colours are Okabe and Ito's set for colour-blind readers; the last four are
// Tol's.
const StrategyInfo strategy_list[] = {
    {"explicit", "Copies pageable memory with cudaMemcpy, runs the kernel, and copies back.",
     PAGEABLE_MEMORY, ON_GPU, 1, .serial = true, .holds_all_data = true, .colour = "#E69F00",
     .source = "src/explicit/explicit.c"},
    {"explicit-pinned", "Makes the same copies from pinned memory, which the GPU reads directly.",
     PINNED_MEMORY, ON_GPU, 3, .serial = true, .holds_all_data = true, .colour = "#56B4E9",
     .source = "src/explicit/explicit.c"},
    {"managed", "Prefetches unified memory to the GPU, runs the kernel, and prefetches back.",
     MANAGED_MEMORY, ON_GPU, 6, .serial = true, .migrates = true, .holds_all_data = true,
     .colour = "#CC79A7", .source = "src/managed/managed.c"},
    {"managed-on-demand", "Leaves unified memory to move by page faults; only constants get hints.",
     MANAGED_MEMORY, ON_GPU, 4, .reads_on_demand = true, .migrates = true, .holds_all_data = true,
     .colour = "#F0E442", .source = "src/managed/on_demand.c"},
    {"streams", "Cuts pinned memory into chunks, so that copies and kernels overlap.",
     PINNED_MEMORY, ON_GPU, 7, STREAMS_OPTIONS, .cuts = true, .colour = "#0072B2",
     .source = "src/streams/streams.c"},
    {"streams-staged", "Has host threads pass pageable memory through small pinned buffers.",
     PAGEABLE_MEMORY, ON_GPU, 10, ROUTE_OPTIONS | TAKES(SLOT) | TAKES(THREADS), .cuts = true,
     .colour = "#009E73", .source = "src/streams/staged.c"},
    {"zero-copy", "Lets the kernel read and write pinned host memory, with no copies.",
     PINNED_MEMORY, ON_GPU, 5, .reads_on_demand = true, .colour = "#D55E00",
     .source = "src/baselines/zero_copy.c"},
    {"cpu", "Runs the pipeline's host function on all cores, with no GPU.", PAGEABLE_MEMORY, ON_CPU,
     0, TAKES(THREADS), .colour = "#8C8C8C", .source = "src/baselines/cpu.c"},
    {"streams-registered",
     "Pins pageable memory in place, once, and then overlaps as streams does.", PAGEABLE_MEMORY,
     ON_GPU, 8, STREAMS_OPTIONS, .cuts = true, .pins_in_place = true, .colour = "#5F50B5",
     .source = "src/streams/registered.c"},
    {"managed-streams",
     "Prefetches unified memory in chunks, so that transfers and kernels overlap.", MANAGED_MEMORY,
     ON_GPU, 9, TAKES(CHUNKS), .cuts = true, .migrates = true, .holds_all_data = true,
     .colour = "#AA3377", .source = "src/managed/managed_streams.c"},
    {"system", "Lets the kernel work on pageable memory itself, where the system allows that.",
     PAGEABLE_MEMORY, ON_GPU, 2, .reads_on_demand = true, .migrates = true, .holds_all_data = true,
     .colour = "#999933", .source = "src/managed/on_demand.c"},
    {"hybrid", "Shares the elements between the CPU and the GPU, so that both finish together.",
     PINNED_MEMORY, ON_BOTH, 11, TAKES(THREADS) | TAKES(GPU_SHARE), .cuts = true,
     .colour = "#8F5A2F", .source = "src/baselines/hybrid.c"},
};

const StrategyInfo *strategy_info(const char *name) {
    static const StrategyInfo unknown = {"unknown",     "Comes from a later release of memstrat.",
                                         PINNED_MEMORY, ON_GPU,
                                         INT_MAX,       .colour = "#8F6F4F"};
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        if (strcmp(name, strategy_list[i].name) == 0) {
            return &strategy_list[i];
        }
    }
    return &unknown;
}

bool strategy_find(const char *typed, StrategyId *id, Error *error) {
    const char *names[STRATEGY_COUNT];
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        names[i] = strategy_list[i].name;
    }
    size_t index = name_require(typed, names, STRATEGY_COUNT, "strategy", "", error);
    *id = (StrategyId)(index == NAME_NOT_FOUND ? 0 : index);
    return index != NAME_NOT_FOUND;
}
