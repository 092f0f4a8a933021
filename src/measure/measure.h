// Measures a grid of cases into a record.
#pragma once

#include "base/error.h"
#include "memstrat/memstrat.h"
#include "record/catalogue.h"
#include "record/record.h"
#include "streams/plan.h"

#include <signal.h>

enum {
    MAX_LIST = 64,
    MAX_CASES = 1000,
    MAX_REPEATS = 10000,
    MAX_ROUNDS = 15,
    MAX_WORK = 1000000,
    MAX_PASSES = 10000,
    MAX_THREADS = 1024,
    MAX_BLOCK = 1024,
    MAX_SAMPLES = 1500000, // In a record, which must stay small enough to be opened again.
};

#define DEFAULT_SIZE (256 * MIB)
#define WORK_BALANCED SIZE_MAX
#define TOUCH_WHOLE ((size_t)1000000) // --touch is kept in millionths.

// An empty list stands for the default.
typedef struct {
    size_t values[MAX_LIST];
    size_t count;
} List;

static inline List list_of_one(size_t value) {
    return (List){.values = {value}, .count = 1};
}

// The grid is their product. Sizes change slowest, so that an interrupted sweep has whole sizes.
typedef enum {
    AXIS_ELEMENTS,
    AXIS_WORK,
    AXIS_PASSES,
    AXIS_TOUCH,
    AXIS_CHUNKS,
    AXIS_STREAMS,
    AXIS_BLOCK,
    AXIS_COUNT,
} Axis;

typedef struct {
    size_t repeats; // 0: until the interval is tight or the budget is spent.
    size_t warmup;  // In each round.
    size_t rounds;
    double budget_s; // For one strategy in one case.
} Sampling;

typedef struct {
    size_t case_index;
    size_t case_count;
    const Case *one;
    const char *strategy; // NULL while the limits are measured.
    size_t round;
    size_t rounds;
    double seconds_left; // A rough guess.
} Progress;

typedef struct {
    const memstrat_pipeline *pipeline;
    List axes[AXIS_COUNT];
    bool sweep_sizes;  // The default size is a range rather than one.
    Settings settings; // Less what the axes give.
    bool strategies[STRATEGY_COUNT];
    Sampling sampling;
    size_t seed;
    size_t device;
    bool no_bind;
    bool trace;

    void (*on_progress)(void *context, const Progress *progress); // May be NULL.
    void *progress_context;
    const volatile sig_atomic_t *stop; // May be NULL. Looked at between runs.
} Request;

// All strategies at the default size.
Request request_for(const memstrat_pipeline *pipeline);

// What --size is divided by.
size_t request_element_bytes(const Request *request);
// Does nothing for an axis that is a setting.
void workload_set(Workload *workload, Axis axis, size_t value);

// Sets the flag of each strategy in a list of names with commas between.
bool flag_strategies(const char *list, bool named[STRATEGY_COUNT], Error *error);

// A strategy that fails is part of the record, not an error. False means that measuring could not
// start or go on; the record then holds the finished cases. Free it either way.
bool measure(const Request *request, Record *record, Error *error);

// The exit status that a measurement earns. For any but MEMSTRAT_EXIT_OK, `error` gets the cause.
memstrat_exit measure_outcome(const Record *record, Error *error);

// Every GPU of this machine, allocated from `memory`.
bool list_devices(Arena *memory, Device **devices, size_t *count, bool *simulated, Error *error);
