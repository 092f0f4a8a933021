#include "support/measuring.h"

#include "report/describe.h"
#include "results/metrics.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool may_skip(void) {
    const char *required = getenv("MEMSTRAT_REQUIRE_GPU");
    return !gpu_is_simulated && (!required || strcmp(required, "1") != 0);
}

void require_gpu(void) {
    size_t count = 0;
    Error error = {0};
    if (gpu_count(&count, &error)) {
        return;
    }
    cr_assert(may_skip(), "a GPU is required: %s", error.text);
    fprintf(stderr, "SKIPPED, no GPU: %s\n", error.text);
    cr_skip_test("no GPU");
}

Request quick_request(const memstrat_pipeline *pipeline, size_t elements) {
    Request request = request_for(pipeline);
    request.axes[AXIS_ELEMENTS] = list_of_one(elements);
    request.sampling = (Sampling){.repeats = 2, .rounds = 1};
    return request;
}

void choose(Request *request, const char *strategies) {
    Error error = {0};
    memset(request->strategies, 0, sizeof request->strategies);
    cr_assert(flag_strategies(strategies, request->strategies, &error), "%s", error.text);
}

void set_tuning(Request *request, Tuning plan) {
    request->settings.tuning = plan;
    request->axes[AXIS_CHUNKS] = list_of_one(plan.chunks);
    request->axes[AXIS_STREAMS] = list_of_one(plan.streams);
}

Record must_measure(const Request *request) {
    Record record;
    Error error = {0};
    cr_assert(measure(request, &record, &error), "%s", error.text);
    return record;
}

const Result *result_named(const Record *record, const char *strategy) {
    const Result *result = case_result(&record->cases[0], strategy);
    cr_assert_not_null(result, "no result for %s", strategy);
    return result;
}

static bool may_be_skipped(const Request *request, const Device *device, const Result *result) {
    const StrategyInfo *info = strategy_info(result->strategy);
    const memstrat_pipeline *pipeline = request->pipeline;
    bool can_migrate = MEMSTRAT_MANAGED && device->managed_memory &&
                       (info->reads_on_demand || device->concurrent_managed_access) &&
                       (info->memory == MANAGED_MEMORY || device->pageable_memory_access);
    return (info->migrates && !can_migrate) || (info->processor != ON_GPU && !pipeline->expect) ||
           (info->cuts && pipeline->host_step && info != &strategy_list[STRATEGY_STREAMS_STAGED]) ||
           (info->pins_in_place && (!device->registers_host_memory || request->in_flight ||
                                    strstr(result->reason, "could not pin"))) ||
           strstr(result->reason, "the limit that was set") != NULL;
}

void assert_all_agree(const Request *request, const char *context) {
    Record record = must_measure(request);
    const Case *one = &record.cases[0];
    Label where = label_of("%s: %zu elements, %s", context, one->workload.elements,
                           describe_variant(one).text);
    const char *checksum = NULL;
    cr_assert_null(one->link.error, "%s: %s", where.text, one->link.error);
    for (const Result *result = one->results; result < one->results + one->result_count; result++) {
        if (result->status == STATUS_SKIPPED && may_be_skipped(request, &record.device, result)) {
            continue;
        }
        checksum = checksum ? checksum : result->checksum;
        size_t cap = request->settings.device_memory;
        cr_assert_eq(result->status, STATUS_OK, "%s: %s: %s", where.text, result->strategy,
                     result->reason);
        cr_assert(result->sample_count == request->sampling.repeats &&
                      strcmp(result->checksum, checksum) == 0 &&
                      (!cap || result->device_bytes <= cap),
                  "%s: %s has the wrong runs, checksum or memory", where.text, result->strategy);
    }
    cr_assert_not_null(checksum, "%s: nothing ran", where.text);
    record_free(&record);
}

memstrat_pipeline pipeline_number(size_t index) {
    if (index >= EVERY_PIPELINE - 2) {
        return index == EVERY_PIPELINE - 2 ? histogram_pipeline() : ragged_pipeline();
    }
    memstrat_pipeline pipeline = *builtin_pipelines[index];
    if (pipeline.host_step) {
        pipeline.steps = 5;
        pipeline.host_every = 2;
        pipeline.host_share = 0.3;
    }
    return pipeline;
}
