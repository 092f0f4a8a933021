// The rules of the public plan API.
#include "sim/sim.h"
#include "support/measuring.h"
#include "support/text_checks.h"

#include <criterion/redirect.h>
#include <signal.h>

enum { COUNT = 5000 };

// Each test is a process of its own.
static Guarded data;
static memstrat_plan *plan;

static void finish(void) {
    memstrat_plan_destroy(plan);
    guarded_close(&data);
    cr_assert_eq(sim_counters().violations + sim_counters().live_objects, 0, "%s",
                 sim_counters().first_violation);
}

TestSuite(plan_api, .fini = finish);

static void assert_refused(memstrat_code code, const char *words) {
    cr_assert_eq(code, MEMSTRAT_BAD_ARGUMENT, "%s", words);
    assert_contains(memstrat_last_error(), words);
}

static memstrat_code create(const memstrat_pipeline *pipeline, memstrat_plan_options options) {
    memstrat_plan_destroy(plan);
    return memstrat_plan_create(pipeline, &options, &plan);
}

Test(plan_api, bad_buffers_are_refused_before_anything_is_written) {
    guarded_open(&data, &vector_add_pipeline, COUNT, PAGEABLE_MEMORY, 0);
    void *device = NULL;
    cr_assert_eq(cudaMalloc(&device, sizeof(float) * COUNT), cudaSuccess);
    uint64_t before = output_checksum(&data.job, &data.arrays);
    const void *a = data.inputs[0];
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        plan = guarded_plan(&data, (Choice){strategy_table[id]}, true);
        if (!plan) {
            continue;
        }
        assert_refused(memstrat_plan_execute(plan, data.inputs, data.outputs, COUNT + 1),
                       "made for at most 5000");
        assert_refused(memstrat_plan_execute(plan, NULL, data.outputs, COUNT), "inputs is NULL");
        assert_refused(memstrat_plan_execute(plan, (const void *[]){a, NULL}, data.outputs, COUNT),
                       "inputs[1] is NULL");
        assert_refused(
            memstrat_plan_execute(plan, (const void *[]){a, device}, data.outputs, COUNT),
            "inputs[1] is device memory");
        assert_refused(
            memstrat_plan_execute(plan, (const void *[]){a, (float *)data.outputs[0] + COUNT - 1},
                                  data.outputs, COUNT),
            "outputs[0] overlaps inputs[1]");
        cr_assert_eq(memstrat_plan_execute(plan, data.inputs, data.outputs, 0), MEMSTRAT_SUCCESS);
        cr_assert_eq(output_checksum(&data.job, &data.arrays), before);
        memstrat_plan_destroy(plan);
    }
    assert_refused(memstrat_plan_execute(NULL, data.inputs, data.outputs, 1), "plan is NULL");
    plan = guarded_plan(&data, (Choice){strategy_table[STRATEGY_STREAMS_REGISTERED]}, false);
    cr_assert(memstrat_plan_bind(plan, (const void *[]){a, a}, data.outputs) == MEMSTRAT_SUCCESS &&
              memstrat_plan_execute(plan, (const void *[]){a, a}, data.outputs, COUNT) ==
                  MEMSTRAT_SUCCESS);
    cr_assert(((float *)data.outputs[0])[7] == 2 * ((const float *)a)[7] &&
              strcmp(memstrat_plan_strategy(plan), "streams-registered") == 0);
    cudaFree(device);
}

Test(plan_api, impossible_descriptions_are_named) {
    memstrat_pipeline bad[8] = {saxpy_pipeline,  saxpy_pipeline,  blur_pipeline,  dot_pipeline,
                                solver_pipeline, solver_pipeline, saxpy_pipeline, lookup_pipeline};
    bad[0].input_roles[0].kind = MEMSTRAT_IN_PLACE;
    bad[1].output_roles[1].kind = MEMSTRAT_IN_PLACE;
    bad[2].input_roles[0].length = 0;
    bad[3].output_types[0] = MEMSTRAT_BYTES;
    bad[3].absolute_tolerance = bad[3].relative_tolerance = 0;
    bad[4].output_roles[0].kind = MEMSTRAT_PLAIN;
    bad[5].host_share = 2;
    bad[6].range_multiple = 7;
    bad[7].input_roles[0] = bad[7].input_roles[1];
    static const char *const words[] = {
        "only an output can be", "belongs to no array", "needs a length",      "needs `combine`",
        "no in-place output",    "host_share",          "only multiples of 7", "is a constant"};
    memstrat_plan_options options = {.struct_size = sizeof options, .elements = COUNT};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_refused(create(&bad[i], options), words[i]);
        cr_assert_null(plan);
    }
    options.strategy = "strems";
    assert_refused(create(&saxpy_pipeline, options), "did you mean 'streams'");
    assert_refused(create(&saxpy_pipeline, (memstrat_plan_options)MEMSTRAT_PLAN_OPTIONS_INIT),
                   "elements is 0");
}

static size_t launches;

static int count_launches(const memstrat_range *range, struct CUstream_st *stream) {
    launches++;
    return vector_add_launch(range, stream);
}

Test(plan_api, only_launch_is_needed_and_quick_or_saved_plans_make_no_trials) {
    guarded_open(&data, &vector_add_pipeline, COUNT, PINNED_MEMORY, 0);
    memstrat_pipeline bare = {.struct_size = sizeof bare,
                              .input_sizes = {4, 4},
                              .output_sizes = {4},
                              .launch = count_launches};
    memstrat_plan_options options = {
        .struct_size = sizeof options, .elements = COUNT, .memory = MEMSTRAT_PINNED_MEMORY};
    cr_assert(create(&bare, options) == MEMSTRAT_SUCCESS && launches > 0 &&
              guarded_run(&data, plan, COUNT));
    Label line = label_of("\xEF\xBB\xBF\"%s\"\r\n", memstrat_plan_tuning(plan));
    launches = 0;
    options.check = MEMSTRAT_CHECK_NEVER;
    options.runs = 1;
    cr_assert_eq(create(&bare, options), MEMSTRAT_SUCCESS);
    options.runs = 0;
    options.quick = 1;
    cr_assert_eq(create(&bare, options), MEMSTRAT_SUCCESS);
    options.quick = 0;
    options.tuning = line.text;
    cr_assert(create(&bare, options) == MEMSTRAT_SUCCESS && launches == 0, "%s",
              memstrat_last_error());

    assert_refused(create(&saxpy_pipeline, options), "another shape of arrays");
    options.elements++;
    assert_refused(create(&bare, options), "another number of elements");
    options.elements--;
    sim_configure((SimConfig){.device = "wsl"});
    assert_refused(create(&bare, options), "another GPU");
    options.tuning = "memstrat-1 strategy=streams chunks=0";
    assert_refused(create(&bare, options), "chunks cannot be '0'");
}

Test(plan_api, auto_uses_the_cpu_where_it_wins_or_there_is_no_gpu_and_allocates_no_managed_memory) {
    guarded_open(&data, &vector_add_pipeline, COUNT, PAGEABLE_MEMORY, 0);
    memstrat_pipeline on_gpu = vector_add_pipeline;
    on_gpu.expect = NULL;
    memstrat_plan_options options = {.struct_size = sizeof options, .elements = COUNT};
    for (options.memory = 0; options.memory <= MEMSTRAT_MANAGED_MEMORY; options.memory++) {
        cr_assert(create(&on_gpu, options) == MEMSTRAT_SUCCESS && guarded_run(&data, plan, COUNT));
        cr_assert_eq(strstr(memstrat_plan_tuning(plan), "=managed") != NULL,
                     MEMSTRAT_MANAGED && options.memory == MEMSTRAT_MANAGED_MEMORY);
    }
    cr_assert_eq(sim_counters().managed_allocations, 0);
    options.memory = MEMSTRAT_ANY_MEMORY;
    memstrat_plan_destroy(plan);
    plan = NULL;
    sim_configure((SimConfig){.device = "none"});
    cr_assert(create(&vector_add_pipeline, options) == MEMSTRAT_SUCCESS &&
              guarded_run(&data, plan, COUNT));
    cr_assert_str_eq(memstrat_plan_strategy(plan), "cpu");
    cr_assert_eq(create(&on_gpu, options), MEMSTRAT_UNAVAILABLE);
    assert_contains(memstrat_last_error(), "no CUDA device");
}

Test(plan_api, a_plan_on_another_gpu_leaves_the_current_one_and_prints_nothing) {
    cr_redirect_stdout();
    sim_configure((SimConfig){.gpus = 3});
    guarded_open(&data, &dot_pipeline, 200000, PINNED_MEMORY, 0);
    cr_assert_eq(cudaSetDevice(1), cudaSuccess);
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        memstrat_plan_options options = guarded_options(&data, strategy_list[id].name);
        int current = 0;
        options.device = 2;
        options.in_flight = id % 2;
        cr_assert(create(&dot_pipeline, options) != MEMSTRAT_SUCCESS
                      ? strategy_list[id].migrates
                      : guarded_run(&data, plan, 200000),
                  "%s", data.error.text);
        cr_assert(cudaGetDevice(&current) == cudaSuccess && current == 1);
    }
    cr_assert(signal(SIGINT, SIG_DFL) == SIG_DFL);
    fclose(stdout);
    cr_assert_eq(fgetc(cr_get_redirected_stdout()), EOF);
}

Test(plan_api, the_allocator_and_pinning_give_the_fast_route) {
    guarded_open(&data, &vector_add_pipeline, COUNT, PAGEABLE_MEMORY, 0);
    plan = guarded_plan(&data, (Choice){strategy_table[STRATEGY_ZERO_COPY]}, false);
    float *memory = memstrat_alloc(plan, sizeof(float) * 3 * COUNT);
    memset(memory, 0, sizeof(float) * 3 * COUNT);
    const void *inputs[] = {memory, memory + COUNT};
    cr_assert_eq(memstrat_plan_execute(plan, inputs, (void *[]){memory + 2 * (size_t)COUNT}, COUNT),
                 MEMSTRAT_SUCCESS);
    cr_assert_str_eq(memstrat_plan_strategy(plan), "zero-copy");
    // Only the start of this one is pinned.
    cr_assert(memstrat_pin(data.outputs[0], 100) == MEMSTRAT_SUCCESS &&
              memstrat_plan_execute(plan, inputs, data.outputs, COUNT) == MEMSTRAT_SUCCESS);
    cr_assert_str_eq(memstrat_plan_strategy(plan), "streams-staged");
    cr_assert(memstrat_unpin(data.outputs[0]) == MEMSTRAT_SUCCESS &&
              memstrat_pin(data.outputs[0], sizeof(float) * COUNT) == MEMSTRAT_SUCCESS);
    cr_assert(memstrat_plan_execute(plan, inputs, data.outputs, COUNT) == MEMSTRAT_SUCCESS &&
              strcmp(memstrat_plan_strategy(plan), "zero-copy") == 0);
    cr_assert_eq(memstrat_unpin(data.outputs[0]), MEMSTRAT_SUCCESS);
    assert_refused(memstrat_unpin(data.outputs[0]), "not the start of a buffer");
    memstrat_free(memory);
    cr_assert_null(memstrat_alloc(NULL, SIZE_MAX));
}

Test(plan_api, buffers_that_cannot_be_pinned_are_staged) {
    sim_configure((SimConfig){.device = "no-register"});
    guarded_open(&data, &vector_add_pipeline, MIB, PAGEABLE_MEMORY, 0);
    plan = guarded_plan(&data, (Choice){strategy_table[STRATEGY_STREAMS_REGISTERED]}, true);
    cr_assert(guarded_run(&data, plan, MIB) &&
              strcmp(memstrat_plan_strategy(plan), "streams-staged") == 0);
}

typedef struct {
    int devices;
    size_t opened;
    size_t closed;
    size_t counts[200];
    struct CUstream_st *streams[200];
} Hooks;

static int open_device(int device, void *user) {
    ((Hooks *)user)->devices += 1 + device;
    return 0;
}

static void close_device(int device, void *user) {
    ((Hooks *)user)->devices += 10 + device;
}

static int begin_range(size_t count, struct CUstream_st *stream, void *user, void **context) {
    Hooks *hooks = user;
    hooks->counts[hooks->opened] = count;
    hooks->streams[hooks->opened] = stream;
    *context = &hooks->counts[hooks->opened++];
    return 0;
}

static void end_range(void *context, void *user) {
    ((Hooks *)user)->closed += context != NULL;
}

static int launch_in_context(const memstrat_range *range, struct CUstream_st *stream) {
    const Hooks *hooks = range->user;
    const size_t *count = range->context;
    bool right = *count == range->count && hooks->streams[count - hooks->counts] == stream &&
                 range->first % 24 + range->count % 24 == 0;
    return right ? vector_add_launch(range, stream) : cudaErrorInvalidValue;
}

Test(plan_api, hooks_run_before_execution_for_each_count_and_stream_of_whole_multiples) {
    for (size_t i = 0; i < (size_t)STRATEGY_COUNT * 2; i++) {
        Hooks hooks = {0};
        memstrat_pipeline pipeline = vector_add_pipeline;
        pipeline.user = &hooks;
        pipeline.range_multiple = i % 2 ? MEMSTRAT_UNCUT : 24;
        pipeline.open_device = open_device;
        pipeline.close_device = close_device;
        pipeline.open_range = begin_range;
        pipeline.close_range = end_range;
        pipeline.launch = launch_in_context;
        const StrategyInfo *info = &strategy_list[i / 2];
        guarded_open(&data, &pipeline, 24000,
                     info->memory == PINNED_MEMORY ? PINNED_MEMORY : PAGEABLE_MEMORY, 0);
        plan = info->migrates
                   ? NULL
                   : guarded_plan(&data,
                                  (Choice){strategy_table[i / 2],
                                           {.chunks = 7, .slot = 50 * KIB, .threads = 1}},
                                  true);
        size_t prepared = hooks.opened;
        cr_assert(!plan || (guarded_run(&data, plan, 24000) && hooks.opened == prepared &&
                            guarded_run(&data, plan, 2400)),
                  "%s: %s", info->name, data.error.text);
        cr_assert(!plan || i % 2 == 0 || info->processor == ON_CPU || hooks.counts[0] == 24000);
        cr_assert(plan || info->migrates || (i % 2 && strstr(memstrat_last_error(), "to be cut")),
                  "%s", info->name);
        memstrat_plan_destroy(plan);
        plan = NULL;
        cr_assert(hooks.closed == hooks.opened && hooks.devices == (info->migrates ? 0 : 11));
        guarded_close(&data);
    }
}
