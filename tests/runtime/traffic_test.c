// What each copying strategy moves and holds, under many legal orders of queued work.
#include "measure/strategies.h"
#include "sim/sim.h"
#include "support/measuring.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

Test(traffic, every_device_kind_and_order_agrees_and_breaks_no_rule) {
    static const char *const devices[] = {"discrete", "wsl", "no-managed", "integrated",
                                          "coherent"};
    for (uint64_t seed = 0; seed < 60; seed++) {
        sim_configure((SimConfig){.device = devices[seed % COUNT_OF(devices)], .seed = seed});
        Request request = quick_request(&vector_add_pipeline, 70001 + 4099 * seed);
        set_plan(&request, (Plan){seed % 3 ? PER_ENGINE : ROUND_ROBIN, TAPERED_SIZES, 21, 3,
                                  seed % 4 ? 0 : 4096});
        request.settings.threads = 1 + seed % 4;
        assert_all_agree(&request, label_of("order %zu", (size_t)seed).text);
        SimCounters counters = sim_counters();
        cr_assert_eq(counters.violations + counters.live_objects, 0, "%s",
                     counters.first_violation);
    }
}

// The counters after set-up and one run; the traffic is that of the run alone.
static SimCounters one_run(size_t strategy, Workload workload, Settings settings) {
    sim_configure((SimConfig){0});
    Bench bench;
    Runner runner;
    Error error = {0};
    double seconds = 0;
    bench_open(&bench, workload, settings);
    cr_assert(runner_start(&runner, &bench.job, strategy_table[strategy], "", &error), "%s",
              error.text);
    SimCounters before = sim_counters();
    cr_assert(runner_run(&runner, &bench.reference, &seconds, &error), "%s", error.text);
    SimCounters after = sim_counters();
    runner_stop(&runner, &error);
    bench_close(&bench);
    after.uploaded -= before.uploaded;
    after.downloaded -= before.downloaded;
    return after;
}

Test(traffic, copies_move_everything_once_whatever_the_shape) {
    static const size_t copying[] = {INDEX_OF_explicit_pageable, INDEX_OF_explicit_pinned,
                                     INDEX_OF_streams, INDEX_OF_streams_staged};
    Workload workload = workload_of(&vector_add_pipeline, MIB / 4);
    workload.touch = 0.1;
    workload.passes = 3;
    for (size_t i = 0; i < COUNT_OF(copying); i++) {
        SimCounters counters = one_run(copying[i], workload, (Settings){0});
        cr_assert(counters.uploaded == 2 * MIB && counters.downloaded == MIB, "strategy %zu", i);
    }
}

Test(traffic, zero_copy_reads_again_for_each_pass_and_only_what_is_touched) {
    Workload workload = workload_of(&vector_add_pipeline, 4 * MIB);
    workload.passes = 3;
    SimCounters counters = one_run(INDEX_OF_zero_copy, workload, (Settings){0});
    cr_assert(counters.mapped_read == 96 * MIB && counters.peak_device_bytes == 0);
    workload.passes = 1;
    workload.touch = 0.125;
    cr_assert_float_eq((double)one_run(INDEX_OF_zero_copy, workload, (Settings){0}).mapped_read,
                       4.0 * MIB, 0.25 * MIB);
}

Test(traffic, the_cap_on_device_memory_holds_during_tuning_too) {
    Workload workload = workload_of(&vector_add_pipeline, MIB);
    Settings settings = {.device_memory = 300 * KIB};
    cr_assert_leq(one_run(INDEX_OF_streams, workload, settings).peak_device_bytes, 300 * KIB);
    cr_assert_leq(one_run(INDEX_OF_streams_staged, workload, settings).peak_device_bytes,
                  300 * KIB);
}

Test(traffic, the_staging_ring_stays_within_256_mib_at_any_size_and_thread_count) {
    Bench bench;
    bench_open(&bench, workload_of(&vector_add_pipeline, 1), (Settings){.threads = MAX_THREADS});
    bench.job.workload.elements = 16 * GIB;
    bench.job.free_device_bytes = 80 * GIB;
    Needs needs = {0};
    cr_assert(strategy_table[INDEX_OF_streams_staged]->check(&bench.job, &needs, &(Error){0}));
    cr_assert(needs.extra_host_bytes > 0 && needs.extra_host_bytes <= 256 * MIB);
    bench_close(&bench);
}

Test(traffic, a_printed_plan_repeats_and_four_by_four_is_the_textbook) {
    Request request = quick_request(&vector_add_pipeline, MIB);
    choose(&request, "streams");
    Record tuned = must_measure(&request);
    Plan plan = result_named(&tuned, "streams")->plan;
    const Plan asked[] = {plan, {.chunks = 4, .streams = 4}};
    const Plan due[] = {plan, {ROUND_ROBIN, EQUAL_SIZES, 4, 4}};
    for (size_t i = 0; i < 2; i++) {
        set_plan(&request, asked[i]);
        Record record = must_measure(&request);
        cr_assert_arr_eq(&result_named(&record, "streams")->plan, &due[i], sizeof plan);
        record_free(&record);
    }
    record_free(&tuned);
}

// From the field: rapidsai/dask-cuda#98, where untouched pages made a download five times slower.
Test(traffic, set_up_leaves_no_page_of_the_data_untouched) {
    Bench bench;
    Runner runner;
    Error error = {0};
    bench_open(&bench, workload_of(&vector_add_pipeline, 10 * MIB), (Settings){0});
    cr_assert(
        runner_start(&runner, &bench.job, strategy_table[INDEX_OF_explicit_pageable], "", &error));
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *output = runner.instance.host.arrays.data[2];
    unsigned char resident[40 * MIB / (4 * KIB)] = {0};
    cr_assert_eq(mincore(output - (uintptr_t)output % page, 40 * MIB, resident), 0);
    cr_assert_null(memchr(resident, 0, 40 * MIB / page));
    runner_stop(&runner, &error);
    bench_close(&bench);
}
