// Many records side by side: like hardware and workloads are grouped, ranked, and held against
// their group's median. Only a few figures of each record are kept.
#pragma once

#include "base/error.h"
#include "base/strategies.h"
#include "results/answers.h"
#include "results/record.h"

// Without a threshold of the user's, this much slower than the median is an outlier.
#define DEFAULT_OUTLIER 0.1
// One strategy is far off at this many times its group's median, unless its interval reaches that
// median. Single strategies scatter much more than a GPU's median over all of them.
#define FAR_OFF 1.5

// What may explain an outlier, the likeliest first.
typedef enum {
    WRONG_RESULT,
    OTHER_OUTPUT,
    FAILED_RUN,
    NARROWED_LINK,
    SHARED_GPU,
    THROTTLED,
    REMOTE_NODE,
    DEBUG_BUILD,
    SLOW_LINK,
    LOST_RESULT,
    SUSPECT_COUNT
} Suspect;

// One record.
typedef struct {
    const char *path;
    const char *host;
    const char *uuid;
    const char *pci_bus_id;
    size_t device;
    const char *gpu; // These four and `simulated` decide what is alike.
    const char *cpu;
    const char *pipeline;
    const char *source_hash;
    bool simulated;
    Pcie pcie;
    double upload_bytes_per_s;
    unsigned suspects; // A bit for each Suspect.
    double rank;       // NaN without a launcher.
    size_t ranks;      // 0 if that is not known.
} Member;

// One case of one record.
typedef struct {
    const Member *member;
    Workload workload;
    Settings settings;
    double median_s[STRATEGY_COUNT];
    double low_s[STRATEGY_COUNT]; // Where the interval of each begins.
    StrategyId best;              // Among the GPU's; STRATEGY_COUNT if none was verified.
    unsigned close_to_best;       // A bit for each strategy that `best` does not clearly beat.
    unsigned suspects;
    size_t order; // In which they were added.
    double ratio; // To the group: the median over its GPU strategies. NaN without any.
    bool outlier;
    unsigned far_off; // A bit for each strategy that is. It makes no outlier.
    size_t run; // From 1 in the order of adding, if its GPU has several in the group; or else 0.
    CaseAnswer answer;
} Standing;

typedef struct {
    const Standing *standings; // The fastest first.
    size_t count;
    size_t gpus; // Records with the same host and UUID are runs of one GPU, which has one vote.
    double median_s[STRATEGY_COUNT]; // Of the GPUs' own medians.
    size_t wins[STRATEGY_COUNT];     // On how many GPUs it won a run.
    StrategyId best;                 // It wins on most.
    bool same_best;                  // No other strategy clearly beats it anywhere.
    size_t outliers;
    size_t uneven; // Standings with a strategy that stands out.
} Group;

// A file that could not be read, or a record that is not whole.
typedef struct Problem {
    const char *path;
    const char *reason;
    const Member *member; // NULL if no record of a GPU could be read.
    struct Problem *next;
} Problem;

typedef struct {
    Arena memory;
    Standing *standings;
    size_t count;
    size_t capacity;
    size_t records;
    bool simulated; // Any of them.
    Problem *problems;
    Problem *last_problem;
    size_t problem_count;
    double threshold;
    Group *groups;
    size_t group_count;
    size_t outliers;
    size_t uneven;
} Fleet;

// The record may be freed afterwards.
bool fleet_add(Fleet *fleet, const char *path, const Record *record, Error *error);
bool fleet_add_problem(Fleet *fleet, const char *path, const char *reason, Error *error);
bool fleet_judge(Fleet *fleet, double threshold, Error *error);
void fleet_free(Fleet *fleet);

double strategy_ratio(const Standing *standing, const Group *group, StrategyId id);
// The bits of `far_off` that say more than that an outlier is slow throughout.
unsigned standing_out(const Standing *standing, const Group *group);
