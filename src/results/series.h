// Arranges the cases of a sweep into series, and finds who wins each stretch of one.
#pragma once

#include "base/strategies.h"
#include "results/ranking.h"

// Orders that ignore what calibration chose: all balanced workloads have the same shape.
int compare_shapes(const Workload *a, const Workload *b);
int compare_cases(const Case *a, const Case *b); // By shape, then settings, then size.

// The record's cases in compare_cases order and then a NULL, to be freed; NULL without memory.
const Case **sort_cases(const Record *record);

// Cases that differ only in size. A record with one size throughout is a single series.
typedef struct {
    const Case *const *cases;
    size_t count;
    bool by_size;
} Series;

typedef struct {
    const Case **cases;
    size_t count;
    bool by_size;
} Sweep;

bool sweep_open(const Record *record, Sweep *sweep);
void sweep_close(Sweep *sweep);
// Steps through the series, starting from a zeroed one.
bool sweep_next(const Sweep *sweep, Series *series);

// Only along one axis do neighbouring cases form a range with a crossover at its end.
bool series_has_one_axis(const Series *series);

// Neighbouring cases [first, end) of a series with the same winner.
typedef struct {
    size_t first;
    size_t end;
    const char *winner; // NULL where nothing was verified.
    size_t ties;        // Cases in which another strategy was as fast,
    size_t unclear;     // and those in which the times were too noisy to tell.
} Stretch;

// Steps through the stretches, starting from a zeroed one.
bool series_next_stretch(const Series *series, Scope scope, Stretch *stretch);

// Two cases of a series, between which a stretch's winner is overtaken.
typedef struct {
    size_t before;
    size_t after;
} Crossover;

// False after the last stretch, and where the winner changes only because a result is missing.
bool stretch_crossover(const Series *series, Scope scope, const Stretch *stretch,
                       Crossover *crossover);

// STATUS_WRONG if a result in scope was, or else STATUS_FAILED, or else STATUS_OK.
Status worst_status(const Case *const *cases, size_t count, Scope scope);

// Names of strategies, each once, in order of appearance.
typedef struct {
    const char *names[MAX_RESULTS];
    size_t count;
} Roster;

void roster_add(Roster *roster, const char *name);
// Reports group strategies by where the host's data lives, and put those that use the CPU last.
enum { CPU_GROUP = MEMORY_KINDS, GROUP_COUNT };
size_t strategy_group(const char *name);
// Those that were verified somewhere in the series, group by group.
Roster series_roster(const Series *series);
// The same, with those that were only ever wrong or failed.
Roster series_attempts(const Series *series);

// Only then does it say anything new to rank without the CPU.
bool cpu_beats_a_gpu(const Case *const *cases, size_t count);
