// Figures derived from a case. docs/method.md defines each. They are NaN where unknown.
#pragma once

#include "record/record.h"

// An interval that reaches further than this share of the median marks a result as noisy.
#define NOISY_SPREAD 0.05

size_t workload_size(const Workload *workload); // Bytes in the widest array.
double upload_bytes(const Workload *workload);
double download_bytes(const Workload *workload);
double total_bytes(const Workload *workload);
double kernel_bytes(const Workload *workload); // Read and written, over all passes.

// The slowest of upload, download and kernel, each alone.
double case_floor(const Case *one);
// The floor that bounds this strategy: lower if it skips untouched inputs, none for the CPU.
double result_floor(const Case *one, const Result *result);
// A strategy that reads on demand makes none of the floor's copies, and can beat them.
bool is_under_floor(const Case *one, const Result *result);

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
    const char *limits_error;
} Tally;

Tally record_tally(const Record *record);
