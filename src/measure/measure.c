#include "measure/measure.h"

#include "base/clock.h"
#include "measure/case.h"
#include "measure/pace.h"
#include "results/metrics.h"
#include "results/series.h"
#include "results/summary.h"

#include <inttypes.h>
#include <math.h>

static bool can_resume(const Record *earlier, const Record *now, Error *error) {
    const struct {
        bool same;
        const char *otherwise;
    } checks[] = {
        {!earlier->profile.command, "is a profile, and not a sweep"},
        {!earlier->boost.command, "is a record of boost --compare, and not a sweep"},
        {earlier->grid != NULL, "is from a release that could not resume"},
        {earlier->simulated == now->simulated && same_text(earlier->host.name, now->host.name),
         "is from another machine"},
        {same_text(earlier->device.uuid, now->device.uuid), "is from another GPU"},
        {same_text(earlier->pipeline, now->pipeline) &&
             same_text(earlier->source_hash, now->source_hash),
         "is of another pipeline or kernel, or of other input files"},
        {same_text(earlier->grid, now->grid),
         "has another grid or other options; repeat the command that began it"},
        {same_text(earlier->version, now->version) &&
             same_text(earlier->host.build, now->host.build),
         "is from another build of memstrat"},
    };
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        if (!checks[i].same) {
            return FAIL(error, ERROR_USAGE, "--resume: the record %s", checks[i].otherwise);
        }
    }
    return true;
}

static const Case *find_case(const Record *record, const Case *like) {
    for (size_t c = 0; record && c < record->case_count; c++) {
        if (compare_cases(&record->cases[c], like) == 0) {
            return &record->cases[c];
        }
    }
    return NULL;
}

// While it is measured the record has its cases in the order of their ending. `places` gives each
// index of the grid its place there, from 1.
static void put_in_grid_order(Record *record, const size_t *places, size_t count) {
    Case *ordered = arena_allocate(&record->memory, record->case_count, sizeof *ordered);
    for (size_t i = 0, kept = 0; ordered && i < count; i++) {
        if (places[i]) {
            ordered[kept++] = record->cases[places[i] - 1];
        }
    }
    record->cases = ordered ? ordered : record->cases;
}

static void measure_grid(const Request *request, Machine *machine, Record *record, Error *error) {
    size_t count = request_case_count(request);
    size_t places[MAX_CASES] = {0};
    Pace pace = pace_of(request);
    record->cases = arena_allocate(&record->memory, count, sizeof(Case));
    if (!record->cases) {
        return;
    }
    for (size_t i = 0; request->earlier && i < count; i++) {
        Case wanted = request_case(request, i);
        const Case *known = find_case(request->earlier, &wanted);
        if (known) {
            record->cases[record->case_count++] = *known;
            places[i] = record->case_count;
            pace_add(&pace, i, NAN);
        }
    }
    for (size_t turn = 0; turn < count && error->kind == ERROR_NONE; turn++) {
        size_t index = pace_case(&pace, turn);
        if (places[index]) {
            continue;
        }
        Case *one = &record->cases[record->case_count];
        *one = request_case(request, index);
        Progress progress = {record->case_count, count, one,
                             .seconds_left = pace_seconds_left(&pace)};
        int64_t start = clock_now();
        bool ok = measure_case(request, machine, progress, find_case(request->member.alone, one),
                               &record->memory, one, error);
        pace_add(&pace, index, seconds_since(start));
        machine_note_conditions(machine, request->earlier, record);
        places[index] = ok || error->kind == ERROR_STICKY ? ++record->case_count : 0;
        if (ok && request->on_case) {
            request->on_case(request->context, record);
        }
    }
    record->partial = error->kind != ERROR_NONE;
    put_in_grid_order(record, places, count);
}

static void start_record(const Request *request, Record *record) {
    *record = (Record){
        .format = RECORD_FORMAT,
        .simulated = gpu_is_simulated,
        .version = MEMSTRAT_VERSION,
        .seed = request->seed,
        .warmup = request->sampling.warmup,
        .device = {.index = request->device, .copy_engines = NAN, .peak_bytes_per_s = NAN},
        .host = {.rank = NAN},
        .conditions = {.other_processes = NAN},
    };
    const memstrat_pipeline *pipeline = request->pipeline;
    Shape shape = shape_of(pipeline);
    Text signature = {0};
    shape_signature(&shape, &signature);
    record->created = arena_string(&record->memory, format_now().text);
    record->pipeline = arena_string(&record->memory, pipeline->name);
    record->source_hash =
        pipeline->source_hash ? arena_string(&record->memory, pipeline->source_hash) : NULL;
    record->arrays = arena_string(&record->memory, text_string(&signature));
    record->lacks_elementwise = request->lacks_elementwise;
    record->lacks_out =
        request->lacks_out ? arena_string(&record->memory, request->lacks_out) : NULL;
    const OwnData *own = request->own;
    if (own && !own->is_function) {
        record->given = own_data_describe(own, own->inputs, &record->memory);
        record->expected = own_data_describe(own, own->expected, &record->memory);
    }
    record->memory.failed |= signature.failed;
    text_free(&signature);
}

bool measure(const Request *request, Record *record, Error *error) {
    start_record(request, record);
    Request sized = *request;
    if (!request_fit_sizes(&sized, error) || !request_check(&sized, error)) {
        return false;
    }
    Machine machine;
    List *sizes = &sized.axes[AXIS_ELEMENTS];
    bool ready = machine_open(&machine, &sized, record, error) &&
                 (sizes->count || default_sizes(&machine, request, sizes, error));
    if (!ready && error->kind != ERROR_USAGE && !record->memory.failed) {
        error->kind = ERROR_UNAVAILABLE; // Whatever CUDA's complaint, the GPU cannot be used.
    }
    record->grid =
        arena_string(&record->memory, label_of("%016" PRIx64, request_fingerprint(&sized)).text);
    if (ready && request_check(&sized, error) &&
        (!request->earlier || can_resume(request->earlier, record, error)) &&
        machine_start(&machine, request, record, error)) {
        machine_note_conditions(&machine, request->earlier, record);
        measure_grid(&sized, &machine, record, error);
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
    while (index + 1 < one->result_count &&
           strategy_info(one->results[index].strategy)->processor == ON_CPU) {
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
    if (tally.link_error) {
        error_set(error, ERROR_FAILED, "measuring the floor failed: %s", tally.link_error);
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
