#include "results/cause.h"

#include "base/strategies.h"
#include "results/metrics.h"

#include <math.h>

// A result within this factor of a bound is explained by it.
#define NEAR 1.15

const char *const cause_names[] = {
    NULL,         "link",        "kernel",      "launch latency", "cpu",    "repeated reads",
    "no overlap", "host copies", "page faults", "duplex",         "memory", "unoverlapped ends"};

static Cause cause_of_floor(const Case *one) {
    double floor_s = case_floor(one);
    // Without work, a small kernel's time is only that of its launch.
    bool only_launch = one->workload.work == 0 && one->floor.lane_s[KERNEL] < one->link.latency_s;
    if (one->floor.launch_s >= floor_s || (one->floor.lane_s[KERNEL] >= floor_s && only_launch)) {
        return CAUSE_LAUNCHES;
    }
    return one->floor.lane_s[KERNEL] >= floor_s ? CAUSE_KERNEL : CAUSE_LINK;
}

Cause cause_of(const Case *one, const Result *result) {
    const StrategyInfo *info = strategy_info(result->strategy);
    double time_s = result->time.median;
    double floor_s = result_floor(one, result);
    if (info->processor != ON_GPU || isnan(floor_s)) {
        return info->processor != ON_GPU ? CAUSE_CPU : CAUSE_UNKNOWN;
    }
    Cause bound = cause_of_floor(one);
    if (time_s <= NEAR * floor_s) {
        return bound;
    }
    if (bound != CAUSE_KERNEL && one->link.latency_s >= (time_s - floor_s) / 2 &&
        one->link.latency_s >= time_s / 8) {
        return CAUSE_LAUNCHES;
    }
    if (one->floor.no_link) {
        return CAUSE_MEMORY;
    }
    if (info->migrates && info->reads_on_demand) {
        return CAUSE_PAGE_FAULTS;
    }
    if ((info->reads_on_demand || result->tuning.direct == DIRECT_ALL) &&
        workload_launches(&one->workload) > 1) {
        return CAUSE_REPEATED_READS;
    }
    if (info->memory == PAGEABLE_MEMORY && !info->pins_in_place &&
        time_s > NEAR * fmax(one->link.duplex_s, one->link.kernel_s) &&
        (bound != CAUSE_KERNEL || time_s > 2 * floor_s)) {
        return CAUSE_HOST_COPIES;
    }
    if (info->serial || result->tuning.chunks == 1) {
        return CAUSE_NO_OVERLAP;
    }
    return bound == CAUSE_LINK && (info->reads_on_demand || time_s <= NEAR * one->link.duplex_s)
               ? CAUSE_DUPLEX
               : CAUSE_ENDS;
}

const char *limited_by(const Case *one, Cause cause) {
    switch (cause) {
    case CAUSE_CPU:
    case CAUSE_HOST_COPIES:
    case CAUSE_PAGE_FAULTS:
    case CAUSE_MEMORY:
        return "host";
    case CAUSE_REPEATED_READS:
    case CAUSE_DUPLEX:
        return cause_names[CAUSE_LINK];
    case CAUSE_NO_OVERLAP:
    case CAUSE_ENDS:
        return cause_names[cause_of_floor(one)];
    default:
        return cause_names[cause];
    }
}
