// What is known about each strategy without running it.
#pragma once

#include "base/common.h"

enum {
    MALLOC_DATA = 1 << 0, // Works on data in ordinary malloc memory.
    SERIAL = 1 << 1,      // Upload, kernel and download follow each other.
    ON_DEMAND = 1 << 2,   // Moves only the inputs that the kernel reads.
    MIGRATES = 1 << 3,    // Uses managed memory.
    CHUNKED = 1 << 4,     // Overlaps chunks.
    PLANNED = 1 << 5,     // Takes its plan from --schedule, --chunks and their kin.
    NO_GPU = 1 << 6,
};

typedef struct {
    const char *name;
    int complexity;
    unsigned traits;
    const char *colour;
    const char *source; // NULL for a strategy that this release does not know.
} StrategyInfo;

enum {
#define STRATEGY(functions, ...) INDEX_OF_##functions,
#include "record/strategies.def"
#undef STRATEGY
    STRATEGY_COUNT
};

extern const StrategyInfo strategy_catalogue[STRATEGY_COUNT];

// Never NULL: a name from a later release gets neutral traits and loses every tie.
const StrategyInfo *strategy_info(const char *name);

static inline bool strategy_is(const char *name, unsigned traits) {
    return (strategy_info(name)->traits & traits) != 0;
}
