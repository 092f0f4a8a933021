#include "record/record.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const schedule_names[] = {NULL, "round-robin", "per-engine"};
const char *const chunk_sizes_names[] = {NULL, "equal", "tapered"};
const char *const lane_names[] = {"upload", "kernel", "download"};
const char *const trace_source_names[] = {NULL, "cupti", "events", "simulated"};
const char *const status_names[] = {"ok", "skipped", "wrong", "failed"};

Result result_unmeasured(const char *strategy, Status status, const char *reason) {
    return (Result){
        .strategy = strategy,
        .status = status,
        .reason = reason,
        .setup_s = NAN,
        .first_touch_s = NAN,
        .tuning_s = NAN,
        .phase_s = {NAN, NAN, NAN},
        .trace = {.run_s = NAN},
        .time = {NAN, NAN, NAN},
    };
}

Limits limits_unmeasured(void) {
    return (Limits){NAN, NAN, NAN, NAN, NAN, false, NULL};
}

static bool summarise(Result *result) {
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

bool record_summarise(Record *record) {
    for (size_t c = 0; c < record->case_count; c++) {
        for (size_t r = 0; r < record->cases[c].result_count; r++) {
            if (!summarise(&record->cases[c].results[r])) {
                return false;
            }
        }
    }
    return true;
}

void record_free(Record *record) {
    arena_free(&record->memory);
    *record = (Record){0};
}
