#include "results/metrics.h"

#include "base/strategies.h"

#include <math.h>
#include <string.h>

size_t workload_size(const Workload *workload) {
    return has_own_lengths(workload) ? workload->largest_array_bytes
                                     : workload->elements * workload->element_bytes;
}

static double bytes_of(const Workload *workload, size_t total, size_t each) {
    return has_own_lengths(workload) ? (double)total : (double)workload->elements * (double)each;
}

double upload_bytes(const Workload *workload) {
    return bytes_of(workload, workload->total_input_bytes, workload->input_bytes);
}

double download_bytes(const Workload *workload) {
    return bytes_of(workload, workload->total_output_bytes, workload->output_bytes);
}

double total_bytes(const Workload *workload) {
    return upload_bytes(workload) + download_bytes(workload);
}

double resident_bytes(const Workload *workload) {
    return total_bytes(workload) -
           bytes_of(workload, workload->total_in_place_bytes, workload->in_place_bytes);
}

double kernel_bytes(const Workload *workload) {
    double one_pass = upload_bytes(workload) * workload->touch + download_bytes(workload);
    return one_pass * (double)workload_launches(workload);
}

double share_uploaded(const Workload *workload, const Result *result) {
    return strategy_info(result->strategy)->reads_on_demand || result->tuning.direct == DIRECT_ALL
               ? workload->touch
               : 1;
}

static double floor_moving(const Floor *floor, double up, double down) {
    return fmax(fmax(floor->lane_s[UPLOAD] * up, floor->lane_s[DOWNLOAD] * down),
                fmax(floor->lane_s[KERNEL], floor->launch_s));
}

double case_floor(const Case *one) {
    return floor_moving(&one->floor, !one->floor.no_link, !one->floor.no_link);
}

double result_floor(const Case *one, const Result *result) {
    if (!is_memory_strategy(result->strategy)) {
        return NAN;
    }
    // Frames in flight hide each other's launches and share the GPU, so only PCIe binds them.
    if (one->workload.in_flight > 1 && !one->floor.no_link) {
        return fmax(one->floor.lane_s[UPLOAD] * share_uploaded(&one->workload, result),
                    one->floor.lane_s[DOWNLOAD]);
    }
    return one->floor.no_link
               ? case_floor(one)
               : floor_moving(&one->floor, share_uploaded(&one->workload, result), 1);
}

// Only over NVLink can a separate GPU go by the host's page tables.
const char *link_name(const Device *device) {
    if (device->integrated) {
        return "DRAM";
    }
    return device->host_page_tables ? "NVLink" : "PCIe";
}

bool link_is_narrowed(const Pcie *pcie) {
    return (pcie->width > 0 && pcie->width < pcie->max_width) ||
           (pcie->generation > 0 && pcie->generation < pcie->max_generation);
}

bool was_throttled(const Record *record) {
    return record->conditions.throttling && record->conditions.throttling[0];
}

bool is_debug_build(const Record *record) {
    return record->host.build &&
           (strcasecmp(record->host.build, "Debug") == 0 ||
            strstr(record->host.build, "sanitizers") || strstr(record->host.build, "unoptimised"));
}

bool migrations_are_unknown(const Record *record, const Site *site) {
    return site->kind == SITE_MANAGED && isnan(record->timeline.migration.to_gpu_bytes) &&
           !site->to_gpu_bytes && !site->to_host_bytes && !site->faults;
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
    const Result *baseline = case_measured(one, strategy_list[STRATEGY_EXPLICIT].name);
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
        if (!tally.link_error) {
            tally.link_error = one->link.error;
        }
        for (size_t r = 0; r < one->result_count; r++) {
            const Result *result = &one->results[r];
            bool on_gpu = strategy_info(result->strategy)->processor != ON_CPU;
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
