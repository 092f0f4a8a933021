#include "measure/measure.h"

#include "base/clock.h"
#include "measure/case.h"
#include "measure/machine.h"
#include "measure/request.h"
#include "record/metrics.h"

#include <math.h>

// Guesses the time left, taking a case to cost a fixed part and a part for each byte.
typedef struct {
    double fixed_s; // The quickest case so far.
    double spent_s;
    double bytes_done;
    double bytes_left;
    size_t cases_done;
} Pace;

static double seconds_left(const Pace *pace, size_t case_count) {
    // Tiny cases say nothing of large ones, so a typical rate counts as 256 MiB of experience.
    const double typical_s_per_byte = 1e-8;
    const double experience = 256.0 * MIB;
    double variable_s = pace->spent_s - pace->fixed_s * (double)pace->cases_done;
    double s_per_byte =
        (typical_s_per_byte * experience + variable_s) / (experience + pace->bytes_done);
    return pace->fixed_s * (double)(case_count - pace->cases_done) + s_per_byte * pace->bytes_left;
}

static void pace_add(Pace *pace, double seconds, double bytes) {
    pace->fixed_s = pace->cases_done++ ? fmin(pace->fixed_s, seconds) : seconds;
    pace->spent_s += seconds;
    pace->bytes_done += bytes;
    pace->bytes_left -= bytes;
}

static bool measure_grid(const Request *request, const Job *job, Record *record, Error *error) {
    size_t count = request_case_count(request);
    record->cases = arena_allocate(&record->memory, count, sizeof(Case));
    if (!record->cases) {
        return FAIL_NO_MEMORY(error);
    }
    Pace pace = {0};
    for (size_t i = 0; i < count; i++) {
        record->cases[i] = request_case(request, i);
        pace.bytes_left += total_bytes(&record->cases[i].workload);
    }
    for (size_t i = 0; i < count; i++) {
        Case *one = &record->cases[i];
        Progress progress = {
            .case_index = i, .case_count = count, .seconds_left = seconds_left(&pace, count)};
        int64_t start = clock_now();
        bool ok = measure_case(request, *job, progress, &record->memory, one, error);
        record->case_count += ok || error->kind == ERROR_STICKY;
        if (!ok) {
            record->partial = true;
            return false;
        }
        pace_add(&pace, seconds_since(start), total_bytes(&one->workload));
    }
    return true;
}

static void start_record(const Request *request, Record *record) {
    char created[32] = "";
    struct tm utc;
    time_t now = time(NULL);
    strftime(created, sizeof created, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
    *record = (Record){
        .format = RECORD_FORMAT,
        .simulated = gpu_is_simulated,
        .version = MEMSTRAT_VERSION,
        .seed = request->seed,
        .warmup = request->sampling.warmup,
        .device = {.copy_engines = NAN, .peak_bytes_per_s = NAN},
    };
    record->created = arena_string(&record->memory, created);
    record->pipeline = arena_string(&record->memory, request->pipeline->name);
}

bool measure(const Request *request, Record *record, Error *error) {
    start_record(request, record);
    if (!request_check(request, error)) {
        return false;
    }
    Machine machine;
    Request sized = *request;
    List *sizes = &sized.axes[AXIS_ELEMENTS];
    bool ready = machine_open(&machine, request, record, error) &&
                 (sizes->count || default_sizes(&machine, request->sweep_sizes, sizes, error));
    if (!ready && error->kind != ERROR_USAGE && !record->memory.failed) {
        error->kind = ERROR_UNAVAILABLE; // Whatever CUDA's complaint, the GPU cannot be used.
    }
    if (ready && request_check(&sized, error)) {
        measure_grid(&sized, &machine.job, record, error);
    }
    machine_close(&machine);
    if (!record_summarise(record)) {
        record->case_count = 0;
    } else if (!record->memory.failed) {
        return error->kind == ERROR_NONE;
    }
    return FAIL_NO_MEMORY(error);
}

static const Result *first_on_gpu(const Record *record) {
    const Case *one = &record->cases[0];
    size_t index = 0;
    while (index + 1 < one->result_count && strategy_is(one->results[index].strategy, NO_GPU)) {
        index++;
    }
    return &one->results[index];
}

memstrat_exit measure_outcome(const Record *record, Error *error) {
    if (error->kind == ERROR_USAGE) {
        return MEMSTRAT_EXIT_USAGE;
    }
    if (error->kind != ERROR_NONE) {
        return error->kind == ERROR_UNAVAILABLE ? MEMSTRAT_EXIT_NO_GPU : MEMSTRAT_EXIT_FAILED;
    }
    Tally tally = record_tally(record);
    const Result *bad = tally.first_bad;
    if (bad) {
        error_set(error, ERROR_FAILED, "%s %s: %s", bad->strategy,
                  bad->status == STATUS_WRONG ? "gave a wrong result" : "failed", bad->reason);
        return MEMSTRAT_EXIT_FAILED;
    }
    if (tally.limits_error) {
        error_set(error, ERROR_FAILED, "measuring the floor failed: %s", tally.limits_error);
        return MEMSTRAT_EXIT_FAILED;
    }
    if (tally.asked_on_gpu > 0 ? tally.ok_on_gpu == 0 : tally.by_status[STATUS_OK] == 0) {
        const Result *skipped = first_on_gpu(record);
        error_set(error, ERROR_UNAVAILABLE, "nothing could run on a GPU; %s was skipped: %s",
                  skipped->strategy, skipped->reason);
        return MEMSTRAT_EXIT_NO_GPU;
    }
    return MEMSTRAT_EXIT_OK;
}
