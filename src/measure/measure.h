// Measures a grid of cases into a record.
#pragma once

#include "base/error.h"
#include "memstrat/memstrat.h"
#include "model/strategies.h"
#include "record/record.h"

#include <signal.h>

enum {
    MAX_LIST = 64,
    MAX_CASES = 1000,
    MAX_REPEATS = 10000,
    MAX_ROUNDS = 15,
    MAX_WORK = 1000000,

    MAX_BLOCK = 1024,
    MAX_SAMPLES = 1500000, // In a record, which must stay small enough to be opened again.
};

#define DEFAULT_SIZE (256 * MIB)
#define WORK_BALANCED SIZE_MAX

// An empty list stands for the default.
typedef struct {
    size_t values[MAX_LIST];
    size_t count;
} List;

static inline List list_of_one(size_t value) {
    return (List){.values = {value}, .count = 1};
}

// The grid is their product. Sizes change slowest, so that an interrupted sweep has whole sizes.
// Shares, such as that of AXIS_TOUCH, are in millionths.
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
    const char *strategy; // NULL while the link is measured.
    size_t round;
    size_t rounds;
    double seconds_left; // A rough guess.
} Progress;

// What is 0 stays as the pipeline has it.
typedef struct {
    size_t steps;
    size_t host_every;
    size_t host_share;
    size_t in_flight;
} Overrides;

typedef struct Party Party;

// A GPU's part in measuring several at the same moment.
typedef struct {
    Party *party; // NULL for a GPU that is measured alone.
    size_t member;
    const Record *alone; // Its earlier record, whose work and tunings are repeated.
    size_t sharer;       // Its place among the GPUs that share its NUMA node,
    size_t sharers;      // and their number.
    size_t host_bytes;   // Its share of the host's memory.
} Company;

typedef struct {
    const memstrat_pipeline *pipeline;
    Overrides overrides;
    List axes[AXIS_COUNT];
    bool sweep_sizes;  // The default size is a range rather than one.
    Settings settings; // Less what the axes give.
    bool strategies[STRATEGY_COUNT];
    Sampling sampling;
    size_t seed;
    size_t device;
    bool no_bind;
    bool trace;
    size_t gpus_at_once; // That the default size must leave host memory for.
    double rank;         // NaN without a launcher.
    const Record
        *earlier; // May be NULL. Its cases are taken over, so it must outlive the new record.
    Company company;

    // Both may be NULL. The second is called when a case has been added to the record.
    void (*on_progress)(void *context, const Progress *progress);
    void (*on_case)(void *context, const Record *record);
    void *context;
    const volatile sig_atomic_t *stop; // May be NULL.
} Request;

// All strategies at the default size.
Request request_for(const memstrat_pipeline *pipeline);

// What --size is divided by.
size_t request_element_bytes(const Request *request);
// Does nothing for an axis that is a setting.
void workload_set(Workload *workload, Axis axis, size_t value);
void workload_override(Workload *workload, const Overrides *overrides);

// Sets the flag of each strategy in a list of names with commas between.
bool flag_strategies(const char *list, bool named[STRATEGY_COUNT], Error *error);

// A strategy that fails is part of the record, not an error. False means that measuring could not
// start or go on; the record then holds the finished cases. Free it either way.
bool measure(const Request *request, Record *record, Error *error);

// Each of the devices in turn, and then, if asked, all at once. One record and one error for each.
void measure_devices(const Request *request, const List *devices, bool together, Record *records,
                     Error *errors);

// The exit status that a measurement earns. For any but MEMSTRAT_EXIT_OK, `error` gets the cause.
memstrat_exit measure_outcome(const Record *record, Error *error);

bool count_devices(size_t *count, Error *error);
// Every GPU of this machine, allocated from `memory`.
bool list_devices(Arena *memory, Device **devices, size_t *count, bool *simulated, Error *error);
