// Figures derived from a case. docs/method.md defines each. They are NaN where unknown.
#pragma once

#include "results/stats.h"

// An interval that reaches further than this share of the median marks a result as noisy.
#define NOISY_SPREAD 0.05

size_t workload_size(const Workload *workload); // Bytes in the widest array.
// Of all the arrays, with those in place counted once.
double resident_bytes(const Workload *workload);
double upload_bytes(const Workload *workload);
double download_bytes(const Workload *workload);
double total_bytes(const Workload *workload);
double kernel_bytes(const Workload *workload); // Read and written, over all passes.

// Of the inputs: less than all if the strategy moves only what the kernel reads.
double share_uploaded(const Workload *workload, const Result *result);

// The slowest part of the case's Floor.
double case_floor(const Case *one);
// The floor that bounds this strategy: lower if it moves less, and none if the CPU does some work.
double result_floor(const Case *one, const Result *result);

// What joins the GPU to the host's memory: "PCIe", "NVLink", or for an integrated GPU "DRAM".
const char *link_name(const Device *device);
// PCIe runs at a lower generation or width than both its ends allow.
bool link_is_narrowed(const Pcie *pcie);
bool was_throttled(const Record *record);
bool is_debug_build(const Record *record);
// Where no migration was traced, a site's counts are unknown and not 0.
bool migrations_are_unknown(const Record *record, const Site *site);

// NULL unless the case has that strategy.
const Result *case_result(const Case *one, const char *strategy);
// NULL unless it also has STATUS_OK.
const Result *case_measured(const Case *one, const char *strategy);
double result_speedup(const Case *one, const Result *result); // Over `explicit`.
bool result_has_interval(const Result *result);
bool result_is_noisy(const Result *result);
bool result_is_bad(const Result *result); // Wrong or failed.

typedef struct {
    size_t by_status[STATUS_COUNT];
    size_t ok_on_gpu;
    size_t asked_on_gpu;
    size_t noisy;
    size_t traced;
    const Result *first_bad;
    const char *link_error;
} Tally;

Tally record_tally(const Record *record);
