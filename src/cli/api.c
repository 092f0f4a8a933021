// The functions of include/memstrat/memstrat.h.
#include "memstrat/memstrat.h"

#include "base/c_locale.h"
#include "base/description.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "measure/measure.h"
#include "platform/process.h"
#include "report/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct memstrat_results {
    Record record;
    Error error;
    Text json;
    memstrat_result items[STRATEGY_COUNT];
    size_t count;
};

static bool adopt_pipeline(memstrat_pipeline *ours, const memstrat_pipeline *theirs, Error *error) {
    return pipeline_adopt(ours, theirs, error) &&
           (ours->fill || FAIL(error, ERROR_USAGE, "the pipeline has no fill function"));
}

int memstrat_main(const memstrat_pipeline *pipeline, int argc, char **argv) {
    memstrat_pipeline checked;
    Error error = {0};
    if (!adopt_pipeline(&checked, pipeline, &error)) {
        complain("memstrat", "%s", error.text);
        return MEMSTRAT_EXIT_USAGE;
    }
    locale_t before = enter_c_locale();
    int status = run_command_line(&checked, NULL, argc, argv);
    leave_c_locale(before);
    return status;
}

static bool apply_options(Request *request, const memstrat_options *theirs, Error *error) {
    memstrat_options options = MEMSTRAT_OPTIONS_INIT;
    if (theirs && !struct_adopt(&options, sizeof options, SIZE_UP_TO(memstrat_options, seed),
                                theirs, "memstrat_options", error)) {
        return false;
    }
    const size_t numbers[FIELD_COUNT] = {
        [FIELD_ELEMENTS] = options.elements,
        [FIELD_REPEATS] = options.repeats,
        [FIELD_CHUNKS] = options.chunks,
        [FIELD_STREAMS] = options.streams,
        [FIELD_DEVICE_MEMORY] = options.device_memory,
        [FIELD_DEVICE] = options.device,
        [FIELD_SEED] = options.seed,
    };
    request->prefix = "memstrat_options.";
    for (FieldId id = 0; id < FIELD_COUNT; id++) {
        if (!request_set(request, id, numbers[id], error)) {
            return false;
        }
    }
    request->no_bind = true;
    if (!options.strategies) {
        return true;
    }
    memset(request->strategies, 0, sizeof request->strategies);
    return flag_strategies(options.strategies, request->strategies, error);
}

static void publish(memstrat_results *results) {
    static const memstrat_status statuses[STATUS_COUNT] = {MEMSTRAT_OK, MEMSTRAT_SKIPPED,
                                                           MEMSTRAT_WRONG, MEMSTRAT_FAILED};
    const Case *one = &results->record.cases[0];
    for (; results->count < one->result_count; results->count++) {
        const Result *result = &one->results[results->count];
        results->items[results->count] = (memstrat_result){
            .struct_size = sizeof(memstrat_result),
            .strategy = result->strategy,
            .reason = result->reason,
            .status = statuses[result->status],
            .median_s = result->time.median,
            .low_s = result->time.low,
            .high_s = result->time.high,
            .setup_s = result->setup_s,
        };
    }
    records_to_json(&results->record, 1, NULL, &results->json);
    if (results->json.failed) {
        text_free(&results->json);
        error_set(&results->error, ERROR_FAILED, "out of host memory");
    }
}

memstrat_exit memstrat_measure(const memstrat_pipeline *pipeline, const memstrat_options *options,
                               memstrat_results **results) {
    if (!results) {
        return MEMSTRAT_EXIT_USAGE;
    }
    memstrat_results *own = *results = calloc(1, sizeof *own);
    if (!own) {
        return MEMSTRAT_EXIT_FAILED;
    }
    locale_t before = enter_c_locale();
    memstrat_pipeline checked;
    Request request = request_for(&checked);
    if (adopt_pipeline(&checked, pipeline, &own->error) &&
        apply_options(&request, options, &own->error) && process_enter(&own->error)) {
        measure(&request, &own->record, &own->error);
        process_leave();
    }
    if (own->record.case_count > 0) {
        publish(own);
    }
    memstrat_exit status = measure_outcome(&own->record, &own->error);
    leave_c_locale(before);
    return status;
}

size_t memstrat_results_count(const memstrat_results *results) {
    return results ? results->count : 0;
}

const memstrat_result *memstrat_results_get(const memstrat_results *results, size_t index) {
    return index < memstrat_results_count(results) ? &results->items[index] : NULL;
}

const char *memstrat_results_error(const memstrat_results *results) {
    if (!results) {
        return "out of host memory";
    }
    return results->error.kind == ERROR_NONE ? NULL : results->error.text;
}

const char *memstrat_results_json(const memstrat_results *results) {
    return results ? results->json.data : NULL;
}

void memstrat_results_free(memstrat_results *results) {
    if (results) {
        record_free(&results->record);
        text_free(&results->json);
        free(results);
    }
}
