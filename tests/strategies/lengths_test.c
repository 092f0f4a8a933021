// Arrays of their own lengths. Linked with the real runtime and with the simulator.
#include "report/json.h"
#include "results/json.h"
#include "results/metrics.h"
#include "support/measuring.h"
#include "support/text_checks.h"

TestSuite(lengths, .init = require_gpu);

static void turn_state(const memstrat_range *range) {
    for (size_t i = 0; i < range->count; i++) {
        ((unsigned char *)range->outputs[0])[i] ^= (unsigned char)(i + range->step);
    }
}

static memstrat_pipeline with_host_steps(void) {
    memstrat_pipeline pipeline = square_pipeline();
    pipeline.steps = 3;
    pipeline.host_every = 1;
    pipeline.host_share = 1;
    pipeline.host_step = turn_state;
    return pipeline;
}

static bool is_available(StrategyId id) {
    return !strategy_list[id].migrates || (MEMSTRAT_MANAGED && gpu_is_simulated);
}

// At 520 and at 584 the last output has the same length, so the smaller count fits the plan.
Test(lengths, every_strategy_keeps_within_each_array) {
    static const size_t counts[][2] = {{8, 8}, {584, 520}};
    for (size_t i = 0; i < (size_t)STRATEGY_COUNT * 4; i++) {
        StrategyId id = (StrategyId)(i / 4);
        if (!is_available(id)) {
            continue;
        }
        memstrat_pipeline pipeline = i % 4 < 2 ? square_pipeline() : with_host_steps();
        const size_t *count = counts[i % 2];
        Guarded data;
        guarded_open(&data, &pipeline, count[0], strategy_list[id].memory, i % 3);
        memstrat_plan *plan = guarded_plan(&data, (Choice){strategy_table[id]}, true);
        bool may_refuse = id == STRATEGY_HYBRID || id == STRATEGY_MANAGED_STREAMS ||
                          strategy_list[id].migrates ||
                          (pipeline.host_step && strategy_list[id].cuts);
        cr_assert(plan || may_refuse, "%s: %s", strategy_list[id].name, memstrat_last_error());
        for (size_t run = 0; plan && run < 3; run++) {
            cr_assert(guarded_run(&data, plan, count[run % 2]), "%s, run %zu: %s",
                      memstrat_plan_tuning(plan), run, data.error.text);
        }
        memstrat_plan_destroy(plan);
        guarded_close(&data);
    }
}

Test(lengths, trials_and_frames_take_them) {
    memstrat_pipeline pipeline = square_pipeline();
    for (size_t i = 0; i < 4; i++) {
        Guarded frames[2];
        uint64_t tickets[2];
        for (size_t f = 0; f < 2; f++) {
            guarded_open(&frames[f], &pipeline, 256, (MemoryKind)(i % 2), f);
        }
        memstrat_plan_options options = guarded_options(frames, "auto");
        options.quick = 0;
        options.in_flight = 2;
        memstrat_pipeline planned = pipeline;
        planned.expect = i < 2 ? NULL : planned.expect;
        memstrat_plan *plan = NULL;
        cr_assert_eq(memstrat_plan_create(&planned, &options, &plan), MEMSTRAT_SUCCESS, "%s",
                     memstrat_last_error());
        for (size_t f = 0; f < 2; f++) {
            cr_assert_eq(
                memstrat_plan_submit(plan, frames[f].inputs, frames[f].outputs, 256, &tickets[f]),
                MEMSTRAT_SUCCESS);
        }
        for (size_t f = 0; f < 2; f++) {
            cr_assert(memstrat_plan_wait(plan, tickets[f]) == MEMSTRAT_SUCCESS &&
                          guarded_check(&frames[f], 256),
                      "%s", frames[f].error.text);
        }
        memstrat_plan_destroy(plan);
        guarded_close(&frames[0]);
        guarded_close(&frames[1]);
    }
}

static void assert_refused(const memstrat_pipeline *pipeline, size_t elements, const char *why) {
    memstrat_plan_options options = {.struct_size = sizeof options, .elements = elements};
    memstrat_plan *plan = NULL;
    cr_assert_eq(memstrat_plan_create(pipeline, &options, &plan), MEMSTRAT_BAD_ARGUMENT);
    assert_contains(memstrat_last_error(), why);
}

Test(lengths, what_cannot_work_is_refused_with_the_cause) {
    memstrat_pipeline pipeline = square_pipeline();
    assert_refused(&pipeline, 12, "gives input 0 a length of 0");
    assert_refused(&pipeline, (size_t)1 << 31, "gives input 0 a length of 4611686018427387904");

    Guarded data;
    guarded_open(&data, &pipeline, 64, PAGEABLE_MEMORY, 0);
    memstrat_plan *plan = guarded_plan(&data, (Choice){strategy_table[STRATEGY_EXPLICIT]}, false);
    cr_assert_eq(memstrat_plan_execute(plan, data.inputs, data.outputs, 32), MEMSTRAT_BAD_ARGUMENT);
    assert_contains(memstrat_last_error(),
                    "output 2 a length of 192, but the plan has room for 128");
    cr_assert_eq(memstrat_plan_execute(plan, data.inputs, data.outputs, 63), MEMSTRAT_BAD_ARGUMENT);
    assert_contains(memstrat_last_error(), "a length of 0");
    cr_assert(guarded_run(&data, plan, 64), "%s", data.error.text);
    memstrat_plan_destroy(plan);
    guarded_close(&data);

    pipeline.range_multiple = 8;
    assert_refused(&pipeline, 64, "must be MEMSTRAT_UNCUT");
    pipeline = with_host_steps();
    pipeline.host_share = 0.5;
    assert_refused(&pipeline, 64, "host_share must be 1");
}

static size_t for_200_only(size_t count, size_t array, void *user) {
    cr_assert_eq(count, 200, "the length was asked for at %zu", count);
    return square_pipeline().length(count, array, user);
}

Test(lengths, a_measurement_is_right_and_its_record_has_the_true_bytes) {
    for (size_t i = 0; i < 2; i++) {
        memstrat_pipeline pipeline = square_pipeline();
        pipeline.length = for_200_only;
        pipeline.expect = i ? NULL : pipeline.expect;
        Request request = quick_request(&pipeline, 200);
        Record record = must_measure(&request);
        const Case *one = record.cases;
        cr_assert_null(one->link.error, "%s", one->link.error);
        for (const Result *result = one->results; result < one->results + one->result_count;
             result++) {
            const StrategyInfo *info = strategy_info(result->strategy);
            if (result->status == STATUS_SKIPPED &&
                (info->migrates || info->pins_in_place || info->processor != ON_GPU)) {
                continue;
            }
            cr_assert_eq(result->status, STATUS_OK, "%s: %s", result->strategy, result->reason);
            cr_assert_str_eq(result->checksum, result_named(&record, "explicit")->checksum);
        }

        Text json = {0};
        Records read = {0};
        Error error = {0};
        records_to_json(&record, 1, NULL, &json);
        cr_assert(records_from_json(json.data, json.length, &read, &error), "%s", error.text);
        const Workload *workload = &read.items->cases->workload;
        cr_assert_eq(workload_size(workload), 160000);
        cr_assert_eq(upload_bytes(workload), 160000 + 256 + 200);
        cr_assert_eq(download_bytes(workload), 200 + 100 + 84);
        cr_assert_eq(resident_bytes(workload), 160000 + 256 + 200 + 100 + 84);
        records_free(&read);
        text_free(&json);
        record_free(&record);
    }
}

static size_t thousands(size_t count, size_t array, void *user) {
    (void)array;
    (void)user;
    return count % 1000 == 0 ? count / 1000 : 0;
}

Test(lengths, a_size_finds_a_count_that_the_pipeline_takes) {
    memstrat_pipeline pipeline = square_pipeline();
    Shape shape = shape_of(&pipeline);
    cr_assert_eq(shape_count_for(&shape, 160000), 200);
    cr_assert_eq(shape_count_for(&shape, 159999), 192);
    cr_assert_eq(shape_count_for(&shape, 255), 0);

    Request request = quick_request(&pipeline, 0);
    request.axes[AXIS_ELEMENTS] = (List){0};
    choose(&request, "explicit");
    Record record = must_measure(&request);
    size_t count = record.cases->workload.elements;
    cr_assert_eq(workload_size(&record.cases->workload), 4 * count * count);
    cr_assert(count >= 1024 && 4 * count * count <= DEFAULT_SIZE, "%zu", count);
    cr_assert_eq(result_named(&record, "explicit")->status, STATUS_OK);
    record_free(&record);

    pipeline.length = thousands;
    shape = shape_of(&pipeline);
    cr_assert_eq(shape_count_for(&shape, 400), 100000);
}
