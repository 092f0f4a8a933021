#include "record/metrics.h"

#include "record/catalogue.h"

#include <math.h>
#include <string.h>

size_t workload_size(const Workload *workload) {
    return workload->elements * workload->element_bytes;
}

double upload_bytes(const Workload *workload) {
    return (double)workload->elements * (double)workload->input_bytes;
}

double download_bytes(const Workload *workload) {
    return (double)workload->elements * (double)workload->output_bytes;
}

double total_bytes(const Workload *workload) {
    return upload_bytes(workload) + download_bytes(workload);
}

double kernel_bytes(const Workload *workload) {
    double one_pass = upload_bytes(workload) * workload->touch + download_bytes(workload);
    return one_pass * (double)workload->passes;
}

static double floor_uploading(const Limits *limits, double share) {
    return fmax(limits->upload_s * share, fmax(limits->download_s, limits->kernel_s));
}

double case_floor(const Case *one) {
    return floor_uploading(&one->limits, 1);
}

double result_floor(const Case *one, const Result *result) {
    if (strategy_is(result->strategy, NO_GPU)) {
        return NAN;
    }
    bool on_demand = strategy_is(result->strategy, ON_DEMAND);
    return floor_uploading(&one->limits, on_demand ? one->workload.touch : 1);
}

bool is_under_floor(const Case *one, const Result *result) {
    return result->status == STATUS_OK && strategy_is(result->strategy, ON_DEMAND) &&
           result->time.high < result_floor(one, result);
}

const Result *case_result(const Case *one, const char *strategy) {
    for (size_t i = 0; i < one->result_count; i++) {
        if (strcmp(one->results[i].strategy, strategy) == 0) {
            return &one->results[i];
        }
    }
    return NULL;
}

const Result *case_measured(const Case *one, const char *strategy) {
    const Result *result = case_result(one, strategy);
    return result && result->status == STATUS_OK ? result : NULL;
}

double result_speedup(const Case *one, const Result *result) {
    const Result *baseline =
        case_measured(one, strategy_catalogue[INDEX_OF_explicit_pageable].name);
    return baseline ? baseline->time.median / result->time.median : NAN;
}

bool result_has_interval(const Result *result) {
    return result->status == STATUS_OK && result->sample_count >= SAMPLES_FOR_INTERVAL;
}

bool result_is_noisy(const Result *result) {
    return result->status == STATUS_OK &&
           (!result_has_interval(result) || estimate_spread(result->time) > NOISY_SPREAD);
}

bool result_is_bad(const Result *result) {
    return result->status == STATUS_WRONG || result->status == STATUS_FAILED;
}

Tally record_tally(const Record *record) {
    Tally tally = {0};
    for (size_t c = 0; c < record->case_count; c++) {
        const Case *one = &record->cases[c];
        if (!tally.limits_error) {
            tally.limits_error = one->limits.error;
        }
        for (size_t r = 0; r < one->result_count; r++) {
            const Result *result = &one->results[r];
            bool on_gpu = !strategy_is(result->strategy, NO_GPU);
            tally.by_status[result->status]++;
            tally.asked_on_gpu += on_gpu;
            tally.ok_on_gpu += on_gpu && result->status == STATUS_OK;
            tally.noisy += result_is_noisy(result);
            tally.traced += result->trace.source != NOT_TRACED;
            if (!tally.first_bad && result_is_bad(result)) {
                tally.first_bad = result;
            }
        }
    }
    return tally;
}
