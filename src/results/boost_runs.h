// What `boost --compare` measured of a program, and what follows from it.
#pragma once

#include "base/common.h"

typedef struct {
    double wall_s;
    size_t exit_status;
    size_t output; // Runs that printed the same have the same number.
} ProgramRun;

typedef struct {
    ProgramRun *runs; // First, so that the schema finds the list where the struct is.
    size_t count;
} ProgramRuns;

typedef struct {
    const char *command; // As in a profile. NULL in a record of another kind.
    const char *command_hash;
    ProgramRuns plain;
    ProgramRuns boosted;
    size_t staged_copies; // Over all boosted runs, as are
    size_t staged_bytes;
    const char *staging; // the words for that, or for why nothing was staged.
} BoostRuns;

// With fewer each way, there is no spread, and no telling whether a program repeats itself.
enum { MIN_PROGRAM_RUNS = 2 };

typedef struct {
    double mean;
    double deviation; // The standard deviation of one run.
    double least;
    double most;
} WallTime;

typedef enum {
    RUNS_AGREE,
    RUNS_VARY, // The plain ones differ from each other, so nothing can be told.
    RUNS_DIFFER,
    RUNS_AGREEMENT_COUNT
} RunsAgreement;

extern const char *const runs_agreement_names[RUNS_AGREEMENT_COUNT];

typedef struct {
    WallTime plain;
    WallTime boosted;
    double speed_up;
    double speed_up_deviation;
    RunsAgreement output;
    RunsAgreement exit_status;
} BoostGain;

BoostGain boost_gain(const BoostRuns *runs);

static inline bool boost_disagrees(const BoostGain *gain) {
    return gain->output == RUNS_DIFFER || gain->exit_status == RUNS_DIFFER;
}
