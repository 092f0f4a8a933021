// Shows that the cross-check can fail: each planted mistake must be caught.
#include "sim/sim.h"
#include "support/measuring.h"
#include "support/text_checks.h"

#include <criterion/redirect.h>
#include <unistd.h>

TestSuite(planted, .init = cr_redirect_stderr);

// How many of eight schedules expose the mistake.
static int times_caught(SimConfig config, const char *strategy) {
    int caught = 0;
    for (config.seed = 0; config.seed < 8; config.seed++) {
        sim_configure(config);
        Request request = quick_request(&vector_add_pipeline, 50000);
        choose(&request, strategy);
        set_plan(&request, (Plan){PER_ENGINE, EQUAL_SIZES, 24, 3});
        Record record = must_measure(&request);
        const Result *result = result_named(&record, strategy);
        if (result->status == STATUS_WRONG) {
            assert_contains(result->reason, "first bad index");
            assert_contains(result->reason, ", expected ");
            caught++;
        }
        record_free(&record);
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
                                          "streams-staged"};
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

Test(planted, the_host_cannot_touch_device_memory) {
    void *device = NULL;
    int ends[2];
    cr_assert(cudaMalloc(&device, 4096) == cudaSuccess && pipe(ends) == 0);
    cr_assert_eq(write(ends[1], device, 1), -1); // EFAULT, where a plain read would crash.
    cudaFree(device);
}

Test(planted, the_stand_in_enforces_its_rules) {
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
    cr_assert(cudaMemcpyAsync(device, pageable, 8, cudaMemcpyHostToDevice, stream), "pageable");
    cr_assert(cudaEventElapsedTime(&ms, event, event), "never recorded");
    cr_assert(cudaFreeHost(device), "the wrong kind");
    cr_assert(!cudaMemset(device, 0, 8) && cudaFree(device), "freed under queued work");
    cr_assert_eq(sim_counters().violations, 6);
    event_destroy(event, &error);
    stream_destroy(stream, &error);
}
