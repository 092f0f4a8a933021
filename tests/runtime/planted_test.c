// Shows that the cross-check can fail: each planted mistake must be caught.
#include "platform/handles.h"
#include "sim/sim.h"
#include "support/measuring.h"
#include "support/text_checks.h"

#include <criterion/redirect.h>
#include <unistd.h>

TestSuite(planted, .init = cr_redirect_stderr);

// How many of eight schedules expose the mistake, through the public API.
static int times_caught(SimConfig config, const char *name) {
    Choice choice = {.tuning = {PER_ENGINE, EQUAL_SIZES, BY_ENGINE, .direct = DIRECT_NONE, 24, 3,
                                .slot = 64 * KIB, .threads = 1}};
    int caught = 0;
    StrategyId id = 0;
    cr_assert(strategy_find(name, &id, &(Error){0}));
    choice.strategy = strategy_table[id];
    for (config.seed = 0; config.seed < 8; config.seed++) {
        sim_configure(config);
        Guarded data;
        guarded_open(&data, &vector_add_pipeline, 50000, strategy_list[id].memory, 0);
        memstrat_plan *plan = guarded_plan(&data, choice, true);
        bool right = true;
        for (int run = 0; right && run < 2; run++) {
            right = guarded_run(&data, plan, 50000);
        }
        if (!right) {
            assert_contains(data.error.text, "first bad index");
            caught++;
        }
        cr_assert_eq(cudaDeviceSynchronize(), cudaSuccess);
        memstrat_plan_destroy(plan);
        guarded_close(&data);
    }
    return caught;
}

Test(planted, nothing_is_caught_when_nothing_is_planted) {
    cr_assert_eq(times_caught((SimConfig){0}, "streams"), 0);
    cr_assert_eq(sim_counters().violations, 0);
}

Test(planted, a_dropped_wait_on_each_of_the_three_streams) {
    for (size_t stream = 0; stream < 3; stream++) {
        SimConfig config = {.plant = PLANT_DROPPED_WAIT, .planted_stream = stream};
        cr_assert_geq(times_caught(config, "streams"), 6, "stream %zu", stream);
    }
}

Test(planted, a_dropped_synchronise) {
    SimConfig config = {.plant = PLANT_DROPPED_SYNC};
    cr_assert_geq(times_caught(config, "streams"), 6);
    cr_assert_geq(times_caught(config, "streams-staged"), 6);
    cr_assert_geq(times_caught(config, "zero-copy"), 6);
}

Test(planted, a_wrong_offset_a_missing_download_and_inputs_left_on_the_gpu) {
    static const char *const copying[] = {"explicit", "explicit-pinned", "streams",
                                          "streams-staged", "streams-registered"};
    static const Plant plants[] = {PLANT_WRONG_OFFSET, PLANT_MISSING_DOWNLOAD, PLANT_STALE_INPUTS};
    for (size_t s = 0; s < COUNT_OF(copying); s++) {
        for (size_t p = 0; p < COUNT_OF(plants); p++) {
            cr_assert_eq(times_caught((SimConfig){.plant = plants[p]}, copying[s]), 8,
                         "%s, plant %zu", copying[s], p);
        }
    }
}

static int launch_nothing(const memstrat_range *range, struct CUstream_st *stream) {
    (void)range, (void)stream;
    return 0;
}

Test(planted, a_kernel_that_writes_nothing_even_against_explicit) {
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.launch = launch_nothing;
    pipeline.expect = NULL;
    Request request = quick_request(&pipeline, 1000);
    Record record = must_measure(&request);
    cr_assert_eq(result_named(&record, "explicit")->status, STATUS_WRONG);
    assert_contains(result_named(&record, "zero-copy")->reason, "never written");
    record_free(&record);
}

static int launch_changing_an_input(const memstrat_range *range, struct CUstream_st *stream) {
    int code = vector_add_launch(range, stream);
    return code ? code
                : saxpy_launch(&(memstrat_range){.count = range->count,
                                                 .inputs = {range->inputs[0]},
                                                 .outputs = {range->inputs[1]}},
                               stream);
}

static void overwrite_the_sum(const memstrat_range *range) {
    *(double *)sim_reach(range->outputs[0], sizeof(double), true) = (double)range->count;
}

static int launch_overwriting(const memstrat_range *range, struct CUstream_st *stream) {
    return sim_launch(overwrite_the_sum, range, stream);
}

Test(planted, a_kernel_that_breaks_its_roles_gets_one_reason_with_the_hint_that_fits) {
    memstrat_pipeline bad[] = {vector_add_pipeline, saxpy_pipeline, blur_pipeline, dot_pipeline};
    static const char *const hints[] = {"changes input 1", "reads output 0", "halo is too small",
                                        "add into its partial result"};
    bad[0].launch = launch_changing_an_input;
    bad[1].output_roles[0].kind = MEMSTRAT_PLAIN;
    bad[2].input_roles[0].length = 1;
    bad[3].launch = launch_overwriting;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        bad[i].expect = NULL;
        Request request = quick_request(&bad[i], 100);
        Record record = must_measure(&request);
        assert_contains(result_named(&record, "streams")->reason, hints[i]);
        cr_assert_str_eq(result_named(&record, "streams-staged")->reason,
                         result_named(&record, "streams")->reason);
        cr_assert_eq(result_named(&record, "explicit")->status, i < 2 ? STATUS_WRONG : STATUS_OK,
                     "%s", hints[i]);
        record_free(&record);
    }
}

Test(planted, the_host_cannot_touch_device_memory) {
    void *device = NULL;
    int ends[2];
    cr_assert(cudaMalloc(&device, 4096) == cudaSuccess && pipe(ends) == 0);
    cr_assert_eq(write(ends[1], device, 1), -1); // EFAULT, where a plain read would crash.
    cudaFree(device);
}

Test(planted, the_simulator_enforces_its_rules) {
    sim_configure((SimConfig){.gpus = 2});
    char pageable[16] = {0};
    void *device = NULL;
    cudaStream_t stream = NULL;
    cudaEvent_t event = NULL;
    float ms = 0;
    Error error = {0};
    cr_assert(cudaMalloc(&device, 8) == cudaSuccess && stream_create(&stream, &error) &&
              event_create(&event, 0, &error));
    cr_assert(cudaMemcpy(device, pageable, 16, cudaMemcpyHostToDevice), "past the end");
    cr_assert(cudaMemcpy(device, pageable, 8, cudaMemcpyDeviceToHost), "wrong direction");
    cr_assert(!cudaSetDevice(1) && cudaMemcpy(device, pageable, 8, cudaMemcpyHostToDevice),
              "another GPU's memory");
    cr_assert(vector_add_launch(&(memstrat_range){.count = 1}, stream) &&
                  cudaEventRecord(event, NULL) && !cudaSetDevice(0),
              "its stream and event");
    cr_assert(cudaEventElapsedTime(&ms, event, event), "never recorded");
    cr_assert(cudaFreeHost(device), "the wrong kind");
    cr_assert(!cudaMemset(device, 0, 8) && cudaFree(device), "freed under queued work");
    cr_assert_eq(sim_counters().violations, 8);
    event_destroy(event, &error);
    stream_destroy(stream, &error);
}
