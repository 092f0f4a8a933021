// What to measure. The command line, C and Python each fill one in, and it is checked here.
#pragma once

#include "base/strategies.h"
#include "measure/barrier.h"
#include "memstrat/runtime.h"
#include "verify/own_data.h"

enum {
    MAX_CASES = 1000,
    MAX_REPEATS = 10000,
    MAX_ROUNDS = 15,
    MAX_WORK = 1000000,
    MAX_BLOCK = 1024,
    MAX_SAMPLES = 1500000, // In a record, which must stay small enough to be opened again.
};

#define DEFAULT_SIZE (256 * MIB)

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
    const char *strategy; // NULL while PCIe is timed.
    size_t round;
    size_t rounds;
    double seconds_left; // A rough guess.
} Progress;

typedef struct {
    const memstrat_pipeline *pipeline;
    const OwnData *own;     // NULL if all inputs are generated.
    bool lacks_elementwise; // These two go into the record as they are.
    const char *lacks_out;
    const char *prefix; // What the caller's users write before the name of a field, such as "--".
    List axes[AXIS_COUNT];
    List sizes;        // In bytes, until request_resolve_sizes has turned them into elements.
    bool sweep_sizes;  // The default size is a range rather than one.
    Settings settings; // Less what the axes give.
    size_t steps;      // Each of these four stays as the pipeline has it, if it is 0.
    size_t host_every;
    size_t host_share;
    size_t in_flight;
    bool strategies[STRATEGY_COUNT];
    Sampling sampling;
    size_t seed;
    size_t device;
    bool no_bind;
    bool trace;
    size_t gpus_at_once; // That the default size must leave host memory for.
    double rank;         // NaN without a launcher.
    // May be NULL. Its cases are taken over, so it must outlive the new record.
    const Record *earlier;
    BarrierMember member;

    // Both may be NULL. The second is called when a case has been added to the record.
    void (*on_progress)(void *context, const Progress *progress);
    void (*on_case)(void *context, const Record *record);
    void *context;
    const volatile sig_atomic_t *stop; // May be NULL.
} Request;

// The numbers of a request that its caller may give.
typedef enum {
    FIELD_SIZE,
    FIELD_ELEMENTS,
    FIELD_WORK,
    FIELD_PASSES,
    FIELD_TOUCH,
    FIELD_CHUNKS,
    FIELD_STREAMS,
    FIELD_BLOCK,
    FIELD_STEPS,
    FIELD_HOST_EVERY,
    FIELD_HOST_SHARE,
    FIELD_IN_FLIGHT,
    FIELD_DEVICE_MEMORY,
    FIELD_DEVICE,
    FIELD_REPEATS,
    FIELD_ROUNDS,
    FIELD_WARMUP,
    FIELD_SEED,
    FIELD_COUNT,
} FieldId;

typedef struct {
    const char *name;
    size_t offset; // In Request.
    bool is_list;
    ValueRule rule;
} RequestField;

extern const RequestField request_fields[FIELD_COUNT];

// All strategies at the default size.
Request request_for(const memstrat_pipeline *pipeline);

// These set a field within its limits, or add to it if it is a list. A 0 leaves the default.
bool request_set(Request *request, FieldId id, size_t value, Error *error);
// From text such as "64MiB" or, for a list, "1MiB..16MiB".
bool request_parse(Request *request, FieldId id, const char *text, Error *error);
// Sets the flag of each strategy in a list of names with commas between.
bool flag_strategies(const char *list, bool named[STRATEGY_COUNT], Error *error);

// The length of the arrays may be given in bytes or in elements, but not in both.
bool request_check_length(const Request *request, Error *error);
// Turns each size into a multiple of `multiple` elements of `element_bytes`.
bool request_resolve_sizes(Request *request, size_t element_bytes, size_t multiple, Error *error);
// Resolves the sizes for the request's own pipeline.
bool request_fit_sizes(Request *request, Error *error);
// Whether the fields agree with each other and with the pipeline.
bool request_check(const Request *request, Error *error);

bool request_needs_gpu(const Request *request);
size_t request_case_count(const Request *request);
// A hash of all that decides what is measured, and how.
uint64_t request_fingerprint(const Request *request);
// `workload` with all that the request gives for the case at this index of the grid.
Workload request_workload(const Request *request, size_t index, Workload workload);
// A case with its workload and settings, and nothing measured. The request must list its sizes.
Case request_case(const Request *request, size_t index);
