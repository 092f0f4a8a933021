#include "results/boost_runs.h"

#include <math.h>

const char *const runs_agreement_names[] = {"agrees", "varies", "differs"};

static WallTime wall_time_of(const ProgramRuns *way) {
    WallTime time = {0, 0, NAN, NAN};
    for (size_t i = 0; i < way->count; i++) {
        time.mean += way->runs[i].wall_s / (double)way->count;
        time.least = fmin(time.least, way->runs[i].wall_s);
        time.most = fmax(time.most, way->runs[i].wall_s);
    }
    double squares = 0;
    for (size_t i = 0; i < way->count; i++) {
        squares += pow(way->runs[i].wall_s - time.mean, 2);
    }
    time.deviation = sqrt(squares / (double)(way->count - 1));
    return time;
}

static size_t output_of(const ProgramRun *run) {
    return run->output;
}

static size_t status_of(const ProgramRun *run) {
    return run->exit_status;
}

static bool all_are(const ProgramRuns *way, size_t (*trait)(const ProgramRun *), size_t value) {
    bool same = true;
    for (size_t i = 0; i < way->count; i++) {
        same &= trait(&way->runs[i]) == value;
    }
    return same;
}

static RunsAgreement agreement_in(const BoostRuns *runs, size_t (*trait)(const ProgramRun *)) {
    size_t first = trait(runs->plain.runs);
    if (!all_are(&runs->plain, trait, first)) {
        return RUNS_VARY;
    }
    return all_are(&runs->boosted, trait, first) ? RUNS_AGREE : RUNS_DIFFER;
}

BoostGain boost_gain(const BoostRuns *runs) {
    WallTime plain = wall_time_of(&runs->plain);
    WallTime boosted = wall_time_of(&runs->boosted);
    double ratio = plain.mean / boosted.mean;
    return (BoostGain){
        .plain = plain,
        .boosted = boosted,
        .speed_up = ratio,
        .speed_up_deviation =
            ratio * hypot(plain.deviation / plain.mean, boosted.deviation / boosted.mean),
        .output = agreement_in(runs, output_of),
        .exit_status = agreement_in(runs, status_of),
    };
}
