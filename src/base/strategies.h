// The list of strategies, and what each says about itself without running.
#pragma once

#include "base/error.h"
#include "base/tuning.h"

// Only append: JSON, CSV and the C API keep this order.
typedef enum {
    STRATEGY_EXPLICIT,
    STRATEGY_EXPLICIT_PINNED,
    STRATEGY_MANAGED,
    STRATEGY_MANAGED_ON_DEMAND,
    STRATEGY_STREAMS,
    STRATEGY_STREAMS_STAGED,
    STRATEGY_ZERO_COPY,
    STRATEGY_CPU,
    STRATEGY_STREAMS_REGISTERED,
    STRATEGY_MANAGED_STREAMS,
    STRATEGY_SYSTEM,
    STRATEGY_HYBRID,
    STRATEGY_COUNT,
} StrategyId;

// Where the host's data lives.
typedef enum { PAGEABLE_MEMORY, PINNED_MEMORY, MANAGED_MEMORY, MEMORY_KINDS } MemoryKind;

// Who does the arithmetic. Only ON_GPU is a memory strategy.
typedef enum { ON_GPU, ON_CPU, ON_BOTH } Processor;

typedef struct {
    const char *name;
    const char *summary;
    MemoryKind memory;
    Processor processor;
    int complexity;       // Ties go to the lower.
    unsigned options;     // A bit for each TuningPart that it takes.
    bool serial;          // Upload, kernel and download follow each other.
    bool cuts;            // The kernel may get the data in several ranges.
    bool reads_on_demand; // Only the inputs that the kernel reads are moved.
    bool migrates;        // The driver moves pages.
    bool holds_all_data;  // On the GPU, at once.
    bool pins_in_place;   // The caller's pageable buffers, as set-up.
    const char *colour;
    const char *source; // NULL for a strategy that this release does not know.
} StrategyInfo;

// Why those that compute on the CPU are skipped. Reports know it by its words.
#define NO_HOST_FUNCTION "the pipeline has no host function (expect)"

extern const StrategyInfo strategy_list[STRATEGY_COUNT];
extern const char *const memory_names[MEMORY_KINDS];

// Never NULL: a name from a later release gets neutral answers and loses every tie.
const StrategyInfo *strategy_info(const char *name);
// As people type it. A miss is a usage error that suggests the nearest name.
bool strategy_find(const char *typed, StrategyId *id, Error *error);

static inline bool strategy_takes(const StrategyInfo *info, TuningPart part) {
    return (info->options & 1U << part) != 0;
}

static inline bool is_memory_strategy(const char *name) {
    return strategy_info(name)->processor == ON_GPU;
}
