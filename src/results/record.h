// Everything measured. Every table, chart and piece of advice is a function of records alone.
// What was not measured is NaN, a NULL string, or 0 in a count that cannot be 0.
#pragma once

#include "base/arena.h"
#include "base/device_facts.h"
#include "base/tuning.h"
#include "base/workload.h"
#include "results/boost_runs.h"
#include "results/profile.h"

enum {
    RECORD_FORMAT = 1,
    MAX_RESULTS = 32, // In one case.
    MAX_RECORDED_ROUNDS = 256,
    MAX_FIGURES = 1024,
    MAX_TEXT_BYTES = 4096,
};
#define MAX_RECORD_BYTES (64 * MIB)

typedef struct {
    const char *name;
    const char *cpu;
    size_t cores; // Those that the threads really had.
    size_t threads;
    size_t memory_bytes;
    const char *system;
    const char *numa;     // What binding did, in words.
    bool numa_warning;    // The GPU has a node, but the process is not bound to it.
    bool launch_blocking; // CUDA_LAUNCH_BLOCKING was set.
    const char *build;    // CMake's build type.
    double rank;          // Under a launcher such as srun,
    size_t ranks;         // and how many it started.
} Host;

// What else went on with the GPU while it was measured.
typedef struct {
    const char *throttling; // Its causes; "" if there was none.
    double other_processes;
} Conditions;

typedef struct {
    // This case's bytes and kernel, each alone, as plain calls take them:
    double upload_s;
    double download_s;
    double kernel_s;
    double duplex_s;
    double latency_s; // Upload, kernel and download of one element.
    // The best that was seen, for the floor:
    double upload_bytes_per_s;
    double download_bytes_per_s;
    double best_kernel_s;
    double launch_s; // Of an empty kernel, with the wait for it.
    bool kernel_in_cache;
    const char *error;
} LinkTimes;

// No strategy that moves the data can take less than the slowest of these.
typedef struct {
    double lane_s[LANE_COUNT];
    double launch_s;
    bool rough;   // The record is older than the best bandwidths.
    bool no_link; // The GPU shares the host's memory, so a strategy need not move anything.
} Floor;

typedef struct {
    Lane lane;
    double start_s; // From the start of the run.
    double end_s;
    size_t bytes;
    size_t stream;
    Mover by;
} Span;

typedef enum { NOT_TRACED, TRACED_CUPTI, TRACED_EVENTS, TRACED_SIM, SOURCE_COUNT } TraceSource;

// Each is NaN unless migrations of unified memory were traced.
typedef struct {
    double to_gpu_bytes;
    double to_host_bytes;
    double gpu_faults; // Groups of them, as the driver handles them.
    double host_faults;
} Migration;

typedef struct {
    TraceSource source;
    const char *note; // Why the source is not CUPTI.
    double run_s;
    Migration migration;
    Span *spans;
    size_t span_count;
} Trace;

typedef struct {
    double median;
    double low; // The 95% interval, or the range of too few samples for one.
    double high;
} Estimate;

typedef enum { STATUS_OK, STATUS_SKIPPED, STATUS_WRONG, STATUS_FAILED, STATUS_COUNT } Status;

typedef struct {
    const char *strategy;
    Status status;
    const char *reason;
    double setup_s; // Includes the next two.
    double first_touch_s;
    double tuning_s;
    double *samples_s; // With frames in flight, the time from one frame to the next.
    size_t sample_count;
    size_t rounds;
    const char *checksum;
    Tuning tuning;
    const char *hints;
    size_t device_bytes;
    double phase_s[LANE_COUNT];
    double host_write_s;   // Of the inputs, and
    double host_read_s;    // of the outputs, for the first time after a run.
    double frame_median_s; // From submitting a frame to its end.
    double frame_p99_s;
    double together_s;           // The median while the other GPUs ran the same.
    const char *together_reason; // Why there is none.
    Trace trace;
    Estimate time; // Derived by record_summarise.
} Result;

// The state of the machine as a round began.
typedef struct {
    double host_bytes_per_s; // Copied from pageable memory to pageable memory, by all threads.
    double duplex_s;
} Round;

// One value of an output, or the sum of several, and how far a right one may be from it.
typedef struct {
    double value;
    double tolerance;
} Figure;

// What stands for the right output where the results' checksums cannot, as its bits may vary.
typedef struct {
    const char *checksum; // Of all that must be exact. NULL if there is no summary.
    Figure *figures;
    size_t figure_count;
} OutputSummary;

typedef struct {
    Workload workload;
    Settings settings;
    LinkTimes link;
    Round *rounds;
    size_t round_count;
    Result *results;
    size_t result_count;
    OutputSummary output;
    const char *warning;      // Why agreeing with the reference proved little.
    const char *uncut_reason; // Why the kernel was run whole, though it is not declared uncut.
    Floor floor;              // Derived by record_summarise, as is
    double host_bytes_per_s;  // the median of the rounds'.
} Case;

// The question that `advise` was asked.
typedef struct {
    Workload workload; // No elements: there was no question.
    size_t runs;
    bool malloc_only;
    size_t device_memory;
    const char *pipeline; // If the asker had one of their own.
    const char *source_hash;
} Situation;

// How many times as long this GPU's copies take while another GPU copies too.
typedef struct {
    size_t device;
    double slowdown;
} Neighbour;

typedef struct {
    size_t format;
    bool simulated;
    bool partial;
    const char *version;
    const char *created;
    const char *pipeline;
    const char *source_hash;
    const char *arrays;   // From shape_signature.
    const char *grid;     // A hash of all that was asked for, by which a sweep is resumed.
    const char *given;    // The inputs that were the caller's own,
    const char *expected; // and the outputs that the caller gave the right values of.
    // Shortcuts that were measured, but that a plan takes only when they are declared:
    bool lacks_elementwise;
    const char *lacks_out; // The outputs' names, with spaces between.
    size_t seed;
    size_t warmup;
    Device device;
    Host host;
    Conditions conditions;
    size_t together; // How many GPUs were also measured at once.
    Neighbour *neighbours;
    size_t neighbour_count;
    Case *cases;
    size_t case_count;
    Situation situation;
    Profile profile; // Of a record of another program, which has no cases,
    Trace timeline;  // and what the GPU did for that program.
    BoostRuns boost; // Of a record of `boost --compare`, which has no cases either.
    double best_bytes_per_s[LANE_COUNT]; // Over PCIe; derived by record_summarise, as is
    double host_bytes_per_s;             // the median of the cases'.
    Arena memory;                        // Owns all that the record points to.
} Record;

typedef struct {
    Record *items;
    size_t count;
    size_t capacity;
} Records;

// The names in files; NULL for an unset value.
extern const char *const trace_source_names[SOURCE_COUNT];
extern const char *const status_names[STATUS_COUNT];

Result result_unmeasured(const char *strategy, Status status, const char *reason);
LinkTimes link_times_unmeasured(void);
const char *pipeline_name(const Record *record);
void record_free(Record *record);

// A new, zeroed record at the end, or NULL. It moves the others.
Record *records_add(Records *records);
// Frees the records from `count` on.
void records_truncate(Records *records, size_t count);
void records_free(Records *records);
