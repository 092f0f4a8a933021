#include "results/summary.h"

#include "base/median.h"
#include "base/strategies.h"
#include "results/metrics.h"
#include "results/stats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool estimate(Result *result) {
    // The times of a wrong or failed strategy must not make it look fast anywhere.
    size_t count = result->status == STATUS_OK ? result->sample_count : 0;
    double *copy = calloc(count + 1, sizeof *copy);
    if (!copy) {
        return false;
    }
    if (count > 0) {
        memcpy(copy, result->samples_s, count * sizeof *copy);
    }
    result->time = estimate_of(copy, count, result->rounds);
    free(copy);
    return true;
}

static void raise_rate(double *best, double rate) {
    *best = isfinite(rate) && rate > 0 ? fmax(*best, rate) : *best;
}

// An older record has only its own cases to tell the bandwidth, strategies included.
static void find_rates(const Case *one, double best[LANE_COUNT]) {
    const Workload *workload = &one->workload;
    raise_rate(&best[UPLOAD], one->link.upload_bytes_per_s);
    raise_rate(&best[UPLOAD], upload_bytes(workload) / one->link.upload_s);
    raise_rate(&best[DOWNLOAD], one->link.download_bytes_per_s);
    raise_rate(&best[DOWNLOAD], download_bytes(workload) / one->link.download_s);
    bool older = isnan(one->link.launch_s) && !isnan(one->link.upload_s);
    for (size_t r = 0; older && r < one->result_count; r++) {
        const Result *result = &one->results[r];
        if (is_memory_strategy(result->strategy)) {
            raise_rate(&best[UPLOAD], upload_bytes(workload) * share_uploaded(workload, result) /
                                          result->time.median);
            raise_rate(&best[DOWNLOAD], download_bytes(workload) / result->time.median);
        }
    }
}

static Floor floor_of(const Record *record, const Case *one) {
    const LinkTimes *link = &one->link;
    if (isnan(link->upload_s)) {
        return (Floor){{NAN, NAN, NAN}, NAN};
    }
    return (Floor){
        .lane_s = {upload_bytes(&one->workload) / record->best_bytes_per_s[UPLOAD],
                   fmin(link->best_kernel_s, link->kernel_s),
                   download_bytes(&one->workload) / record->best_bytes_per_s[DOWNLOAD]},
        .launch_s = link->launch_s,
        .rough = isnan(link->launch_s),
        .no_link = record->device.integrated,
    };
}

static double host_speed_of(const Case *one) {
    double rates[MAX_RECORDED_ROUNDS];
    size_t count = 0;
    for (size_t i = 0; i < one->round_count; i++) {
        rates[count] = one->rounds[i].host_bytes_per_s;
        count += rates[count] > 0;
    }
    return median_of(rates, count);
}

static bool find_host_speeds(Record *record) {
    double *rates = calloc(record->case_count + 1, sizeof *rates);
    size_t count = 0;
    for (size_t c = 0; rates && record->cases && c < record->case_count; c++) {
        rates[count] = record->cases[c].host_bytes_per_s = host_speed_of(&record->cases[c]);
        count += rates[count] > 0;
    }
    bool ok = rates != NULL;
    record->host_bytes_per_s = median_of(rates, count);
    free(rates);
    return ok;
}

bool record_summarise(Record *record) {
    record->best_bytes_per_s[UPLOAD] = record->best_bytes_per_s[DOWNLOAD] = NAN;
    for (Case *one = record->cases; one && one < record->cases + record->case_count; one++) {
        for (size_t r = 0; r < one->result_count; r++) {
            if (!estimate(&one->results[r])) {
                return false;
            }
        }
        find_rates(one, record->best_bytes_per_s);
    }
    for (size_t c = 0; record->cases && c < record->case_count; c++) {
        record->cases[c].floor = floor_of(record, &record->cases[c]);
    }
    return find_host_speeds(record);
}
