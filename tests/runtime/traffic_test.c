// What each strategy moves and holds, for every role and kind of device. Unified memory has no
// proof on hardware, so every page that it moves is counted here.
#include "measure/runner.h"
#include "plan/catalogue.h"
#include "sim/sim.h"
#include "support/measuring.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ARRAY (4 * MIB)

static const char *const devices[] = {"discrete", "cuda-12",    "hmm",        "coherent",
                                      "wsl",      "integrated", "no-managed", "no-register"};

Test(traffic, every_device_kind_and_order_agrees_and_breaks_no_rule) {
    for (uint64_t seed = 0; seed < 32; seed++) {
        sim_configure((SimConfig){.device = devices[seed % COUNT_OF(devices)], .seed = seed / 8});
        Request request =
            quick_request(&vector_add_pipeline, seed < 8 ? 600001 : 70001 + 4099 * seed);
        set_tuning(&request,
                   (Tuning){seed % 3 ? PER_ENGINE : ROUND_ROBIN, TAPERED_SIZES,
                            seed % 5 < 3 ? BY_ENGINE : BY_KERNEL, GRAPH_OFF, DIRECT_NONE, 21, 3,
                            seed % 4 ? 0 : 4096, 128 * KIB, 1 + seed % 3, WHOLE_SHARE / 2});
        assert_all_agree(&request, label_of("order %zu", (size_t)seed).text);
        SimCounters counters = sim_counters();
        cr_assert_eq(counters.violations + counters.live_objects + counters.pageable_async, 0, "%s",
                     counters.first_violation);
    }
}

typedef struct {
    bool ran;
    size_t up; // By copies and by migration.
    size_t down;
    size_t faults;
    size_t remote; // What kernels wrote across the link.
    const char *hints;
} Traffic;

// Between the start and the stop of the benchmark's clock, in its second run.
static Traffic traffic_of(const char *device, const memstrat_pipeline *pipeline, StrategyId id,
                          size_t passes) {
    sim_configure((SimConfig){.device = device});
    Guarded place;
    guarded_open(&place, pipeline, 1, PAGEABLE_MEMORY, 0);
    Job job = place.job;
    job.workload.elements = ARRAY / job.workload.element_bytes;
    job.workload.passes = passes;
    job.settings.tuning =
        (Tuning){.direct = DIRECT_NONE, .chunks = 2, .streams = 2, .slot = 4 * ARRAY};
    Choice choice = {strategy_table[id]};
    Error error = {0};
    Traffic traffic = {0};
    Reference reference;
    Runner runner;
    double seconds = 0;
    if (runner_check(&job, &choice, false, 0, &(Error){0})) {
        cr_assert(reference_build(&reference, &job, 0, &error) &&
                      runner_start(&runner, &job, 0, &choice, &error) &&
                      runner_run(&runner, &reference, &seconds, &error) &&
                      runner_prepare(&runner, &error),
                  "%s", error.text);
        SimCounters before = sim_counters();
        cr_assert(runner_time(&runner, &seconds, &error), "%s", error.text);
        SimCounters after = sim_counters();
        cr_assert(before.queued + after.queued == 0, "work crosses the edge of a run");
        traffic = (Traffic){
            true,
            after.uploaded + after.migrated_up - before.uploaded - before.migrated_up,
            after.downloaded + after.migrated_down - before.downloaded - before.migrated_down,
            after.faults - before.faults,
            after.mapped_written - before.mapped_written,
            runner_instance(&runner)->hints};
        cr_assert(runner_verify(&runner, &reference, &error), "%s", error.text);
        runner_stop(&runner, &error);
        reference_close(&reference);
    }
    guarded_close(&place);
    cr_assert(!error.kind && !sim_counters().violations && !sim_counters().live_objects);
    return traffic;
}

// Halos, partial results and the rounding to pages add a little.
static bool is_about(size_t bytes, size_t due) {
    return bytes >= due && bytes <= due + 16 * KIB;
}

Test(traffic, copies_move_each_array_once_and_constants_never) {
    static const StrategyId copying[] = {STRATEGY_EXPLICIT, STRATEGY_EXPLICIT_PINNED,
                                         STRATEGY_STREAMS, STRATEGY_STREAMS_STAGED,
                                         STRATEGY_STREAMS_REGISTERED};
    static const size_t arrays[][2] = {{2, 1}, {2, 1}, {1, 1}, {2, 0}, {1, 1}};
    for (size_t i = 0; i < COUNT_OF(copying) * COUNT_OF(arrays); i++) {
        size_t p = i % COUNT_OF(arrays);
        Traffic traffic = traffic_of(devices[i % 5], builtin_pipelines[p],
                                     copying[i / COUNT_OF(arrays)], p == 0 ? 3 : 1);
        cr_assert(is_about(traffic.up, arrays[p][0] * ARRAY) &&
                      is_about(traffic.down, arrays[p][1] * ARRAY),
                  "case %zu: %zu up, %zu down", i, traffic.up, traffic.down);
    }
}

Test(traffic, the_solver_moves_only_the_hosts_share_between_its_steps) {
    static const StrategyId resident[] = {STRATEGY_EXPLICIT, STRATEGY_MANAGED,
                                          STRATEGY_MANAGED_ON_DEMAND};
    memstrat_pipeline pipeline = pipeline_number(5);
    pipeline.host_share = 0.25;
    for (size_t i = 0; i < (MEMSTRAT_MANAGED ? COUNT_OF(resident) : 1); i++) {
        Traffic traffic = traffic_of("discrete", &pipeline, resident[i], 1);
        cr_assert(traffic.up == 2 * ARRAY + 2 * (ARRAY / 4) &&
                      traffic.down == ARRAY + 2 * (ARRAY / 4),
                  "strategy %zu: %zu up, %zu down", i, traffic.up, traffic.down);
    }
}

static void assert_prefetches(const char *device, size_t p, StrategyId id) {
    static const size_t arrays[][3] = {
        {2, 1, 0}, {2, 0, 1}, {1, 1, 0}, {2, 0, 0}, {1, 1, 0}}; // Up, out, in place.
    Traffic traffic = traffic_of(device, builtin_pipelines[p], id, 1);
    bool discards = strcmp(device, "cuda-12") != 0 && CUDART_VERSION >= 13000;
    size_t written = arrays[p][1] * ARRAY;
    cr_assert(traffic.up == arrays[p][0] * ARRAY && traffic.faults == 0 &&
                  traffic.remote == (discards ? 0 : written) &&
                  is_about(traffic.down, arrays[p][2] * ARRAY + (discards ? written : 0)),
              "%s, %s, %s: %zu up, %zu down, %zu faults", device, builtin_pipelines[p]->name,
              strategy_list[id].name, traffic.up, traffic.down, traffic.faults);
    cr_assert_eq(strstr(traffic.hints, discards ? "discard" : "AccessedBy") != NULL, written > 0,
                 "%s", traffic.hints);
    cr_assert_eq(strstr(traffic.hints, "ReadMostly") != NULL, p == 4);
}

Test(traffic, prefetching_never_uploads_an_output_or_a_constant_and_never_faults,
     .disabled = !MEMSTRAT_MANAGED) {
    for (size_t i = 0; i < (size_t)4 * 5; i++) {
        assert_prefetches(devices[i / 5], i % 5, STRATEGY_MANAGED);
        assert_prefetches(devices[i / 5], i % 5, STRATEGY_MANAGED_STREAMS);
    }
    cr_assert_eq(traffic_of("cuda-12", &vector_add_pipeline, STRATEGY_MANAGED, 2).up, 3 * ARRAY,
                 "an output that is written twice is worth its upload");
    cr_assert_not(traffic_of("wsl", &vector_add_pipeline, STRATEGY_MANAGED, 1).ran ||
                  traffic_of("integrated", &vector_add_pipeline, STRATEGY_MANAGED_STREAMS, 1).ran);
}

Test(traffic, on_demand_every_page_faults_but_a_constants, .disabled = !MEMSTRAT_MANAGED) {
    static const struct {
        const char *device;
        size_t pipeline, up, down, faulted;
    } cases[] = {{"discrete", 0, 3, 1, 4},   {"discrete", 1, 2, 1, 3}, {"hmm", 2, 2, 1, 3},
                 {"cuda-12", 3, 2, 0, 2},    {"discrete", 4, 2, 1, 3}, {"wsl", 0, 3, 1, 1},
                 {"integrated", 1, 2, 1, 1}, {"coherent", 0, 3, 0, 3}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Traffic traffic = traffic_of(cases[i].device, builtin_pipelines[cases[i].pipeline],
                                     STRATEGY_MANAGED_ON_DEMAND, 1);
        cr_assert(
            traffic.up == cases[i].up * ARRAY && is_about(traffic.down, cases[i].down * ARRAY) &&
                traffic.faults == cases[i].faulted * ARRAY / SIM_PAGE,
            "case %zu: %zu up, %zu down, %zu faults", i, traffic.up, traffic.down, traffic.faults);
    }
}

static void add_by_reaching(const memstrat_range *range) {
    memstrat_range reached = *range;
    for (size_t i = 0; i < 2; i++) {
        reached.inputs[i] = sim_reach(range->inputs[i], sizeof(float) * range->count, false);
    }
    reached.outputs[0] = sim_reach(range->outputs[0], sizeof(float) * range->count, true);
    vector_add_pipeline.expect(&reached);
}

static int launch_reaching(const memstrat_range *range, struct CUstream_st *stream) {
    return sim_launch(add_by_reaching, range, stream);
}

Test(traffic, zero_copy_and_system_copy_nothing_and_cross_the_link_on_each_pass) {
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.launch = launch_reaching;
    for (size_t i = 0; i < 2 * COUNT_OF(devices); i++) {
        Traffic traffic =
            traffic_of(devices[i / 2], &pipeline, i % 2 ? STRATEGY_SYSTEM : STRATEGY_ZERO_COPY, 3);
        cr_assert_eq(traffic.ran, i % 2 == 0 || (MEMSTRAT_MANAGED && (i / 2 == 2 || i / 2 == 3)),
                     "case %zu", i);
        cr_assert(!traffic.ran || (traffic.up + traffic.down == 0 && traffic.remote == 3 * ARRAY),
                  "case %zu", i);
    }
}

typedef struct {
    size_t thrashing_faults;
    size_t pageable_before; // The most bytes of it on the GPU before any run, and after any.
    size_t pageable_after;
} Leftovers;

static Leftovers leftovers_of(const memstrat_pipeline *pipeline, StrategyId id, size_t bytes) {
    Guarded place;
    guarded_open(&place, pipeline, 1, PAGEABLE_MEMORY, 0);
    Job job = place.job;
    job.workload.elements = bytes / job.workload.element_bytes;
    Choice choice = {strategy_table[id]};
    Error error = {0};
    Runner runner;
    Leftovers most = {0};
    cr_assert(runner_check(&job, &choice, false, 0, &error) &&
                  runner_start(&runner, &job, 0, &choice, &error),
              "%s", error.text);
    for (size_t run = 0; run < 12; run++) {
        double seconds = 0;
        cr_assert(runner_prepare(&runner, &error), "%s", error.text);
        most.pageable_before = max_size(most.pageable_before, sim_pageable_bytes_on_device());
        cr_assert(runner_time(&runner, &seconds, &error), "%s", error.text);
        most.pageable_after = max_size(most.pageable_after, sim_pageable_bytes_on_device());
    }
    most.thrashing_faults = sim_counters().thrashing_faults;
    runner_stop(&runner, &error);
    guarded_close(&place);
    return most;
}

Test(traffic, small_runs_in_a_row_are_not_taken_for_thrashing, .disabled = !MEMSTRAT_MANAGED) {
    static const StrategyId ids[] = {STRATEGY_MANAGED_ON_DEMAND, STRATEGY_MANAGED,
                                     STRATEGY_MANAGED_STREAMS};
    const memstrat_pipeline *pipelines[] = {&vector_add_pipeline, &saxpy_pipeline};
    for (size_t bytes = 4 * KIB; bytes <= MIB; bytes *= 16) {
        for (size_t i = 0; i < 2 * COUNT_OF(ids); i++) {
            sim_configure((SimConfig){0});
            size_t faults = leftovers_of(pipelines[i % 2], ids[i / 2], bytes).thrashing_faults;
            cr_expect_eq(faults, 0, "case %zu of %zu bytes: %zu faults", i, bytes, faults);
        }
    }
}

Test(traffic, system_starts_each_run_on_the_host_although_a_coherent_gpu_keeps_pages,
     .disabled = !MEMSTRAT_MANAGED) {
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.launch = launch_reaching;
    sim_configure((SimConfig){.device = "coherent"});
    Leftovers left = leftovers_of(&pipeline, STRATEGY_SYSTEM, MIB);
    cr_assert(left.pageable_before == 0 && left.pageable_after == 3 * MIB, "%zu and %zu",
              left.pageable_before, left.pageable_after);
}

Test(traffic, planted_pageable_memory_left_on_a_coherent_gpu_is_caught,
     .disabled = !MEMSTRAT_MANAGED) {
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.launch = launch_reaching;
    sim_configure((SimConfig){.device = "coherent", .plant = PLANT_DROPPED_PREFETCH});
    cr_assert_eq(leftovers_of(&pipeline, STRATEGY_SYSTEM, MIB).pageable_before, 3 * MIB);
}

Test(traffic, planted_inputs_left_on_the_gpu_and_results_left_there_are_caught,
     .disabled = !MEMSTRAT_MANAGED) {
    sim_configure((SimConfig){.device = "coherent", .plant = PLANT_DROPPED_PREFETCH});
    Guarded data;
    guarded_open(&data, &saxpy_pipeline, MIB, MANAGED_MEMORY, 0);
    memstrat_plan *plan =
        guarded_plan(&data, (Choice){strategy_table[STRATEGY_MANAGED_STREAMS]}, true);
    cr_assert(guarded_run(&data, plan, MIB) && sim_counters().migrated_down == 0 &&
              sim_managed_bytes_on_device(data.outputs[0]) >= ARRAY);
    memstrat_plan_destroy(plan);
    guarded_close(&data);
}

Test(traffic, the_cap_on_device_memory_holds_during_tuning_too) {
    static const char *const strategies[] = {"streams", "streams-staged", "auto"};
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.expect = NULL;
    for (size_t i = 0; i < COUNT_OF(strategies); i++) {
        memstrat_plan_options options = {.struct_size = sizeof options,
                                         .elements = MIB / 2,
                                         .strategy = strategies[i],
                                         .device_memory = 300 * KIB};
        memstrat_plan *plan = NULL;
        cr_assert_eq(memstrat_plan_create(&pipeline, &options, &plan), MEMSTRAT_SUCCESS, "%s",
                     memstrat_last_error());
        cr_assert(sim_counters().peak_device_bytes > 0 &&
                      sim_counters().peak_device_bytes <= 300 * KIB,
                  "%s", strategies[i]);
        memstrat_plan_destroy(plan);
    }
}

Test(traffic, a_printed_tuning_repeats_and_four_by_four_is_the_textbook) {
    Request request = quick_request(&vector_add_pipeline, MIB / 4);
    choose(&request, "streams");
    Record tuned = must_measure(&request);
    const Result *result = result_named(&tuned, "streams");
    cr_assert(result->tuning_s > 0 && result->setup_s > result->tuning_s + result->first_touch_s,
              "tuning is part of set-up");
    const Tuning asked[] = {result->tuning, {.chunks = 4, .streams = 4}};
    const Tuning due[] = {result->tuning,
                          {ROUND_ROBIN, EQUAL_SIZES, BY_ENGINE, GRAPH_OFF, DIRECT_NONE, 4, 4}};
    for (size_t i = 0; i < 2; i++) {
        set_tuning(&request, asked[i]);
        Record record = must_measure(&request);
        cr_assert_eq(compare_tunings(&result_named(&record, "streams")->tuning, &due[i]), 0);
        record_free(&record);
    }
    record_free(&tuned);
}

Test(traffic, a_graph_is_replayed_only_on_the_buffers_that_it_was_recorded_for) {
    Guarded data[2];
    guarded_open(&data[0], &dot_pipeline, 9000, PINNED_MEMORY, 0);
    guarded_open(&data[1], &dot_pipeline, 9000, PINNED_MEMORY, 0);
    memstrat_plan *plan = guarded_plan(
        data, (Choice){strategy_table[STRATEGY_STREAMS], {.graph = GRAPH_ON, .chunks = 3}}, true);
    cr_assert(guarded_run(&data[1], plan, 9000) && guarded_run(data, plan, 100) &&
              sim_counters().graph_launches == 0);
    cr_assert(guarded_run(data, plan, 9000) && sim_counters().graph_launches == 1);
    memstrat_plan_destroy(plan);
    guarded_close(&data[0]);
    guarded_close(&data[1]);
}

// From the field: rapidsai/dask-cuda#98, where untouched pages made a download five times slower.
Test(traffic, set_up_leaves_no_page_of_the_data_untouched) {
    Guarded place;
    Runner runner;
    Error error = {0};
    guarded_open(&place, &vector_add_pipeline, 1, PAGEABLE_MEMORY, 0);
    place.job.workload.elements = 10 * MIB;
    cr_assert(
        runner_start(&runner, &place.job, 0, &(Choice){strategy_table[STRATEGY_EXPLICIT]}, &error));
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *output = runner.hosts[0].arrays.data[2];
    unsigned char resident[40 * MIB / (4 * KIB)] = {0};
    cr_assert_eq(mincore(output - (uintptr_t)output % page, 40 * MIB, resident), 0);
    cr_assert_null(memchr(resident, 0, 40 * MIB / page));
    runner_stop(&runner, &error);
    guarded_close(&place);
}
