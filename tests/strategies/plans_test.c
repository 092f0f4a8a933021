// Every strategy and shape through the public plan API, on buffers with guard bytes. Linked with
// the real runtime and with the simulator.
#include "support/measuring.h"
#include "support/random.h"
#include "support/text_checks.h"

#include <pthread.h>
#include <stdlib.h>

TestSuite(plans, .init = require_gpu);

static bool can_allocate(MemoryKind kind) {
    Arena memory = {0};
    Gpu gpu;
    cr_assert(gpu_describe(0, &memory, &gpu, &(Error){0}));
    arena_free(&memory);
    return kind != MANAGED_MEMORY || (MEMSTRAT_MANAGED && gpu.facts.managed_memory);
}

// Twice at full length, which shows what a run leaves behind, and once on fewer elements.
static bool try_choice(const memstrat_pipeline *pipeline, size_t elements, Choice choice,
                       size_t skew, size_t passes) {
    const StrategyInfo *info = info_of(choice.strategy);
    if (!can_allocate(info->memory)) {
        return false;
    }
    Guarded data;
    guarded_open(&data, pipeline, elements, info->memory, skew);
    data.job.workload.passes = passes;
    memstrat_plan *plan = guarded_plan(&data, choice, skew != 1 || info->pins_in_place);
    size_t multiple = data.shape.multiple;
    const size_t counts[] = {elements, elements, divide_up(elements / multiple * 2, 3) * multiple};
    for (size_t i = 0; plan && i < COUNT_OF(counts); i++) {
        cr_assert(guarded_run(&data, plan, counts[i]),
                  "%s, %zu of them, skew %zu, %zu passes, %s: %s", pipeline->name, counts[i], skew,
                  passes, memstrat_plan_tuning(plan), data.error.text);
        cr_assert_str_eq(memstrat_plan_strategy(plan), info->name);
    }
    memstrat_plan_destroy(plan);
    guarded_close(&data);
    return plan != NULL;
}

static size_t scaled(const memstrat_pipeline *pipeline, size_t elements) {
    return pipeline->input_sizes[0] > KIB && elements > 300 ? elements / 499 + 1 : elements;
}

Test(plans, every_strategy_takes_every_shape_at_edge_lengths) {
    static const size_t lengths[] = {1, 2, 5, 257, 16385, 100003};
    for (size_t p = 0; p < EVERY_PIPELINE; p++) {
        memstrat_pipeline pipeline = pipeline_number(p);
        for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
            const StrategyInfo *info = &strategy_list[id];
            for (size_t l = 0; l < COUNT_OF(lengths); l++) {
                bool ran = try_choice(&pipeline, scaled(&pipeline, lengths[l]),
                                      (Choice){strategy_table[id], {.chunks = 7}}, l % 3, 1);
                cr_assert(info->migrates || ran == (!info->cuts || !pipeline.host_step ||
                                                    id == STRATEGY_STREAMS_STAGED),
                          "%s on %s: %s", info->name, pipeline.name, memstrat_last_error());
            }
        }
    }
}

static Tuning random_tuning(Random *random) {
    Tuning tuning = {
        (Schedule)random_between(random, 1, 3),
        (ChunkSizes)random_between(random, 1, 2),
        (CopyRoute)random_between(random, 1, 2),
        (GraphUse)random_between(random, 1, 2),
        (Direct)random_between(random, 1, 3),
        random_magnitude(random, 6),
        random_magnitude(random, 3),
        random_bits(random) % 3 ? 0 : 4 * KIB + random_magnitude(random, 16),
        8 * KIB + random_magnitude(random, 19),
        random_between(random, 1, 4),
        random_between(random, 1, WHOLE_SHARE),
    };
    tuning.direct = random_bits(random) % 2 ? DIRECT_NONE : tuning.direct;
    return tuning;
}

// MEMSTRAT_RANDOM_CASES sets how many, in threes.
Test(plans, seeded_random_tunings_of_every_route) {
    static const StrategyId tuned[] = {STRATEGY_STREAMS,
                                       STRATEGY_STREAMS,
                                       STRATEGY_STREAMS_STAGED,
                                       STRATEGY_STREAMS_REGISTERED,
                                       STRATEGY_HYBRID,
                                       STRATEGY_MANAGED_STREAMS,
                                       STRATEGY_CPU};
    const char *asked = getenv("MEMSTRAT_RANDOM_CASES");
    size_t cases = 3 * (asked ? strtoul(asked, NULL, 10) : 100);
    size_t ran = 0;
    for (uint64_t seed = 0; seed < cases; seed++) {
        Random random = {seed};
        memstrat_pipeline pipeline = pipeline_number(seed % EVERY_PIPELINE);
        pipeline.range_multiple = seed % 5 ? 0 : random_magnitude(&random, 4);
        size_t elements = scaled(&pipeline, random_magnitude(&random, gpu_is_simulated ? 17 : 21));
        Choice choice = {strategy_table[tuned[seed % COUNT_OF(tuned)]], random_tuning(&random)};
        ran += try_choice(&pipeline, round_up(elements, max_size(1, pipeline.range_multiple)),
                          choice, random_between(&random, 0, 3), random_between(&random, 1, 2));
    }
    cr_assert_gt(ran, cases / 2);
}

Test(plans, chunks_smaller_than_their_halo) {
    const memstrat_pipeline pipelines[] = {blur_pipeline, ragged_pipeline()};
    for (size_t i = 0; i < 6; i++) {
        cr_assert(try_choice(
            &pipelines[i % 2], 23,
            (Choice){strategy_table[STRATEGY_STREAMS], {(Schedule)(1 + i / 2), .chunks = 23}}, 0,
            1));
        cr_assert(try_choice(&pipelines[i % 2], 23,
                             (Choice){strategy_table[STRATEGY_STREAMS_STAGED],
                                      {.direct = (Direct)(1 + i / 2), .slot = 1, .threads = 2}},
                             0, 1));
    }
}

// Slots are used again, and what is left at the end is large enough to be cut in two.
Test(plans, staging_goes_round_its_ring_and_tapers_off) {
    for (size_t p = 0; p < EVERY_PIPELINE; p++) {
        memstrat_pipeline pipeline = pipeline_number(p);
        Shape shape = shape_of(&pipeline);
        size_t elements = (8 * 1280 + 1152) * KIB / shape_bytes(&shape, CUT, 1);
        Choice choice = {strategy_table[STRATEGY_STREAMS_STAGED],
                         {.copies = BY_ENGINE, .slot = 1280 * KIB, .threads = 3}};
        cr_assert(try_choice(&pipeline, elements, choice, p % 3, 1));
    }
}

Test(plans, unified_memory_in_several_blocks, .disabled = !MEMSTRAT_MANAGED) {
    for (size_t p = 0; p < EVERY_PIPELINE; p++) {
        memstrat_pipeline pipeline = pipeline_number(p);
        size_t elements = 7 * MIB / workload_of(&pipeline, 1).element_bytes;
        bool ran =
            !pipeline.host_step &&
            try_choice(&pipeline, elements,
                       (Choice){strategy_table[STRATEGY_MANAGED_STREAMS], {.chunks = 4}}, p % 3, 1);
        cr_assert(ran || pipeline.host_step || !gpu_is_simulated);
    }
}

Test(plans, any_plan_takes_any_kind_of_buffers) {
    memstrat_pipeline pipeline = ragged_pipeline();
    for (size_t i = 0; i < (size_t)STRATEGY_COUNT * MEMORY_KINDS; i++) {
        if (!can_allocate((MemoryKind)(i % MEMORY_KINDS))) {
            continue;
        }
        Guarded data;
        guarded_open(&data, &pipeline, 40001, (MemoryKind)(i % MEMORY_KINDS), 1);
        memstrat_plan *plan =
            guarded_plan(&data, (Choice){strategy_table[i / MEMORY_KINDS]}, i % 2);
        cr_assert(plan || strategy_list[i / MEMORY_KINDS].migrates);
        cr_assert(!plan || guarded_run(&data, plan, 40001), "%s on %s memory: %s",
                  memstrat_plan_tuning(plan), memory_names[i % MEMORY_KINDS], data.error.text);
        memstrat_plan_destroy(plan);
        guarded_close(&data);
    }
}

Test(plans, auto_tunes_without_touching_the_callers_data_and_its_line_repeats) {
    for (size_t i = 0; i < (size_t)EVERY_PIPELINE * 2; i++) {
        memstrat_pipeline pipeline = pipeline_number(i / 2);
        size_t elements = scaled(&pipeline, 30011);
        Guarded data;
        guarded_open(&data, &pipeline, elements, (MemoryKind)(i % 2), 0);
        uint64_t before = output_checksum(&data.job, &data.arrays);
        pipeline.expect = i % 4 < 2 ? NULL : pipeline.expect;
        memstrat_plan_options options = guarded_options(&data, "auto");
        options.quick = 0;
        options.may_pin = i % 3 == 0;
        memstrat_plan *plans[2] = {0};
        cr_assert_eq(memstrat_plan_create(&pipeline, &options, &plans[0]), MEMSTRAT_SUCCESS, "%s",
                     memstrat_last_error());
        cr_assert_eq(output_checksum(&data.job, &data.arrays), before, "%s", pipeline.name);
        cr_assert(guarded_run(&data, plans[0], elements), "%s: %s", memstrat_plan_tuning(plans[0]),
                  data.error.text);
        cr_assert_eq(memstrat_plan_bind(plans[0], NULL, NULL), MEMSTRAT_SUCCESS);
        options.tuning = memstrat_plan_tuning(plans[0]);
        cr_assert_eq(memstrat_plan_create(&pipeline, &options, &plans[1]), MEMSTRAT_SUCCESS, "%s",
                     memstrat_last_error());
        cr_assert_str_eq(memstrat_plan_tuning(plans[1]), options.tuning);
        memstrat_plan_destroy(plans[1]);
        memstrat_plan_destroy(plans[0]);
        guarded_close(&data);
    }
}

static int launch_and_wait(const memstrat_range *range, struct CUstream_st *stream) {
    int code = saxpy_launch(range, stream);
    return code ? code : (int)cudaStreamSynchronize(stream);
}

Test(plans, a_launch_that_cannot_be_recorded_runs_without_a_graph) {
    memstrat_pipeline pipeline = saxpy_pipeline;
    pipeline.launch = launch_and_wait;
    for (Schedule schedule = ROUND_ROBIN; schedule <= TWO_WAY; schedule++) {
        Guarded data;
        guarded_open(&data, &pipeline, 9000, PINNED_MEMORY, 0);
        memstrat_plan *plan = guarded_plan(
            &data,
            (Choice){strategy_table[STRATEGY_STREAMS], {schedule, .graph = GRAPH_ON, .chunks = 6}},
            true);
        assert_contains(memstrat_plan_tuning(plan), "graph=off");
        cr_assert(guarded_run(&data, plan, 9000), "%s", data.error.text);
        memstrat_plan_destroy(plan);
        guarded_close(&data);
    }
}

Test(plans, a_changed_constant_counts_from_the_refresh_on) {
    const Choice choices[] = {{strategy_table[STRATEGY_EXPLICIT]},
                              {strategy_table[STRATEGY_STREAMS], {.graph = GRAPH_ON}},
                              {strategy_table[STRATEGY_STREAMS_STAGED]},
                              {strategy_table[STRATEGY_ZERO_COPY]},
                              {strategy_table[STRATEGY_HYBRID]}};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        Guarded data;
        guarded_open(&data, &lookup_pipeline, 5000, PINNED_MEMORY, 0);
        memstrat_plan *plan = guarded_plan(&data, choices[i], true);
        Filling changed = filling_for(++data.constants_seed, SETUP_INPUTS);
        fill_constants(&data.job, &data.arrays, &changed);
        cr_assert_not(guarded_run(&data, plan, 5000), "the table was uploaded again unasked");
        cr_assert(memstrat_plan_refresh(plan) == MEMSTRAT_SUCCESS && guarded_run(&data, plan, 5000),
                  "%s", data.error.text);
        memstrat_plan_destroy(plan);
        guarded_close(&data);
    }
}

Test(plans, frames_in_flight_each_get_their_own_result) {
    enum { FRAMES = 5 };
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        memstrat_pipeline pipeline = pipeline_number(id % 2 ? 3 : 1);
        Guarded frames[FRAMES];
        uint64_t tickets[FRAMES];
        for (size_t i = 0; i < FRAMES; i++) {
            guarded_open(
                &frames[i], &pipeline, 60000,
                strategy_list[id].memory == PAGEABLE_MEMORY ? PAGEABLE_MEMORY : PINNED_MEMORY, i);
        }
        memstrat_plan_options options =
            guarded_options(frames, strategy_list[id].migrates ? "auto" : strategy_list[id].name);
        options.in_flight = id % 4;
        memstrat_plan *plan = NULL;
        cr_assert_eq(memstrat_plan_create(&pipeline, &options, &plan), MEMSTRAT_SUCCESS, "%s",
                     memstrat_last_error());
        for (size_t i = 0; i < FRAMES; i++) {
            cr_assert_eq(
                memstrat_plan_submit(plan, frames[i].inputs, frames[i].outputs, 60000, &tickets[i]),
                MEMSTRAT_SUCCESS);
        }
        for (size_t i = FRAMES; i-- > 0;) {
            cr_assert(memstrat_plan_wait(plan, tickets[i]) == MEMSTRAT_SUCCESS &&
                          guarded_check(&frames[i], 60000),
                      "%s: %s", strategy_list[id].name, frames[i].error.text);
        }
        cr_assert_eq(memstrat_plan_wait(plan, tickets[FRAMES - 1] + 1), MEMSTRAT_BAD_ARGUMENT);
        memstrat_plan_destroy(plan);
        for (size_t i = 0; i < FRAMES; i++) {
            guarded_close(&frames[i]);
        }
    }
}

static void *use_a_plan(void *context) {
    Guarded *data = context;
    memstrat_plan_options options = guarded_options(data, NULL);
    memstrat_pipeline pipeline = data->pipeline;
    memstrat_plan *plan = NULL;
    pipeline.expect = NULL;
    options.quick = 0;
    options.threads = 2;
    bool ok = memstrat_plan_create(&pipeline, &options, &plan) == MEMSTRAT_SUCCESS ||
              FAIL(&data->error, ERROR_FAILED, "%s", memstrat_last_error());
    for (int run = 0; ok && run < 10; run++) {
        ok = guarded_run(data, plan, data->arrays.count);
    }
    memstrat_plan_destroy(plan);
    return NULL;
}

Test(plans, different_plans_run_from_different_threads_at_once) {
    static const size_t pipelines[] = {0, 1, 3, 7};
    Guarded data[COUNT_OF(pipelines)];
    pthread_t threads[COUNT_OF(pipelines)];
    for (size_t i = 0; i < COUNT_OF(pipelines); i++) {
        memstrat_pipeline pipeline = pipeline_number(pipelines[i]);
        guarded_open(&data[i], &pipeline, 50000, (MemoryKind)(i % 2), 0);
        data[i].job.threads = 1;
        cr_assert_eq(pthread_create(&threads[i], NULL, use_a_plan, &data[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(pipelines); i++) {
        pthread_join(threads[i], NULL);
        cr_assert_eq(data[i].error.kind, ERROR_NONE, "%s", data[i].error.text);
        guarded_close(&data[i]);
    }
}
