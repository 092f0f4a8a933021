// What may differ from one execution to the next, and memory that is pinned in part or twice.
#include "support/measuring.h"
#include "support/text_checks.h"

#include <pthread.h>
#include <sys/mman.h>

TestSuite(executions, .init = require_gpu);

enum { COUNT = 70000, FRAMES = 6 };

static const char *const routes[] = {
    "memstrat-1 strategy=explicit",
    "memstrat-1 strategy=streams graph=on chunks=3",
    "memstrat-1 strategy=streams-registered graph=on chunks=2",
    "memstrat-1 strategy=streams-staged slot=100000",
    "memstrat-1 strategy=zero-copy",
    "memstrat-1 strategy=hybrid",
    "memstrat-1 strategy=cpu",
};

static memstrat_plan *plan_for(Guarded *data, const char *route, bool bound, size_t in_flight) {
    memstrat_plan_options options = guarded_options(data, NULL);
    options.tuning = route;
    options.in_flight = in_flight;
    options.inputs = bound ? options.inputs : NULL;
    options.outputs = bound ? options.outputs : NULL;
    memstrat_plan *plan = NULL;
    cr_assert_eq(memstrat_plan_create(&data->pipeline, &options, &plan), MEMSTRAT_SUCCESS, "%s: %s",
                 route, memstrat_last_error());
    return plan;
}

// An odd argument, or any origin, makes it a + a.
static memstrat_range as_asked(const memstrat_range *range) {
    memstrat_range changed = *range;
    bool doubles = *(const int *)range->arguments % 2 || range->first != range->before;
    changed.inputs[1] = range->inputs[doubles ? 0 : 1];
    return changed;
}

static int launch_as_asked(const memstrat_range *range, struct CUstream_st *stream) {
    memstrat_range changed = as_asked(range);
    return vector_add_launch(&changed, stream);
}

static void expect_as_asked(const memstrat_range *range) {
    memstrat_range changed = as_asked(range);
    vector_add_pipeline.expect(&changed);
}

static bool is_sum(const Guarded *data, bool doubled) {
    const float *a = data->inputs[0];
    const float *b = data->inputs[!doubled];
    bool right = true;
    for (size_t i = 0; i < COUNT; i++) {
        right &= ((const float *)data->outputs[0])[i] == a[i] + b[i];
    }
    return right;
}

Test(executions, arguments_and_first_hold_for_one_execution_with_frames_and_graphs) {
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.launch = launch_as_asked;
    pipeline.expect = expect_as_asked;
    pipeline.argument_size = sizeof(int);
    for (size_t r = 0; r < COUNT_OF(routes); r++) {
        Guarded data[FRAMES];
        uint64_t tickets[FRAMES];
        for (size_t i = 0; i < FRAMES; i++) {
            guarded_open(&data[i], &pipeline, COUNT, PINNED_MEMORY, 0);
        }
        memstrat_plan *plan = plan_for(data, routes[r], true, 3);
        int argument = 0;
        memstrat_execution execution = {sizeof execution, data->inputs, data->outputs, COUNT};
        for (int turn = 0; turn < 5; turn++) {
            argument = turn;
            execution.arguments = turn == 2 || turn == 4 ? NULL : &argument;
            execution.first = turn == 2 ? 5 : 0;
            guarded_fill(data, COUNT);
            cr_assert(memstrat_plan_execute_with(plan, &execution) == MEMSTRAT_SUCCESS &&
                          is_sum(data, turn % 4 != 0),
                      "%s, turn %d", routes[r], turn);
        }
        for (argument = 1; argument <= FRAMES; argument++) {
            const Guarded *own = &data[argument - 1];
            execution = (memstrat_execution){sizeof execution, own->inputs, own->outputs, COUNT,
                                             .arguments = &argument};
            cr_assert_eq(memstrat_plan_submit_with(plan, &execution, &tickets[argument - 1]),
                         MEMSTRAT_SUCCESS);
        }
        for (size_t i = 0; i < FRAMES; i++) {
            cr_assert(memstrat_plan_wait(plan, tickets[i]) == MEMSTRAT_SUCCESS &&
                          is_sum(&data[i], i % 2 == 0),
                      "%s, frame %zu", routes[r], i);
        }
        memstrat_plan_destroy(plan);
        for (size_t i = 0; i < FRAMES; i++) {
            guarded_close(&data[i]);
        }
    }
}

static void change_constants(Guarded *data) {
    Filling changed = filling_for(++data->constants_seed, SETUP_INPUTS);
    fill_constants(&data->job, &data->arrays, &changed);
}

// As when malloc gives a new table the place of the last.
Test(executions, a_constant_is_not_known_by_its_address) {
    memstrat_pipeline pipelines[] = {lookup_pipeline, ragged_pipeline()};
    pipelines[0].input_roles[1].kind = MEMSTRAT_CONSTANT;
    for (size_t i = 0; i < 2 * COUNT_OF(routes); i++) {
        Guarded data;
        guarded_open(&data, &pipelines[i % 2], 5000, PINNED_MEMORY, 0);
        memstrat_plan *plan = plan_for(&data, routes[i / 2], false, 0);
        memstrat_execution named = {sizeof named, data.inputs, data.outputs, 5000};
        for (uint64_t turn = 0; turn < 6; turn++) {
            named.constants = turn % 3;
            change_constants(&data);
            guarded_fill(&data, 5000);
            cr_assert(memstrat_plan_execute_with(plan, &named) == MEMSTRAT_SUCCESS &&
                          guarded_check(&data, 5000),
                      "%s: %s", routes[i / 2], data.error.text);
        }
        for (size_t turn = 0; turn < 2; turn++) {
            change_constants(&data);
            cr_assert(guarded_run(&data, plan, 5000), "%s: %s", routes[i / 2], data.error.text);
        }
        memstrat_plan_destroy(plan);
        guarded_close(&data);
    }
}

Test(executions, a_bound_constant_may_change_and_a_frozen_one_after_a_refresh) {
    for (size_t i = 0; i < 2 * COUNT_OF(routes); i++) {
        bool frozen = i % 2;
        memstrat_pipeline pipeline = lookup_pipeline;
        pipeline.input_roles[1].kind = frozen ? MEMSTRAT_FROZEN : MEMSTRAT_CONSTANT;
        Guarded data;
        guarded_open(&data, &pipeline, 5000, PINNED_MEMORY, 0);
        memstrat_plan *plan = plan_for(&data, routes[i / 2], true, 0);
        for (size_t turn = 0; turn < 3; turn++) {
            change_constants(&data);
            cr_assert(!frozen || memstrat_plan_refresh(plan) == MEMSTRAT_SUCCESS);
            cr_assert(guarded_run(&data, plan, 5000), "%s: %s", routes[i / 2], data.error.text);
        }
        memstrat_plan_destroy(plan);
        guarded_close(&data);
    }
}

static int copy_second_constant(const memstrat_range *range, struct CUstream_st *stream) {
    return (int)cudaMemcpyAsync(range->outputs[0], range->inputs[2], sizeof(int),
                                cudaMemcpyDeviceToDevice, stream);
}

Test(executions, a_change_in_any_one_of_the_constants_is_seen) {
    const memstrat_pipeline pipeline = {
        sizeof pipeline, .input_sizes = {4, 4, 4}, .output_sizes = {4},
        .launch = copy_second_constant,
        .input_roles = {{0}, {MEMSTRAT_CONSTANT, 1}, {MEMSTRAT_CONSTANT, 1}}};
    const memstrat_plan_options options = {sizeof options, 1, "explicit"};
    memstrat_plan *plan = NULL;
    cr_assert_eq(memstrat_plan_create(&pipeline, &options, &plan), MEMSTRAT_SUCCESS);
    const int same = 0;
    for (int second = 1, got = 0; second <= 3; second++) {
        cr_assert(memstrat_plan_execute(plan, (const void *[]){&same, &same, &second},
                                        (void *[]){&got}, 1) == MEMSTRAT_SUCCESS &&
                  got == second);
    }
    memstrat_plan_destroy(plan);
}

Test(executions, frames_that_share_an_array_take_turns) {
    for (size_t r = 0; r < COUNT_OF(routes); r++) {
        Guarded data;
        guarded_open(&data, &vector_add_pipeline, COUNT, PINNED_MEMORY, 0);
        memstrat_plan *plan = plan_for(&data, routes[r], false, 3);
        float *sides[] = {(float *)data.arrays.data[0], (float *)data.arrays.data[2]};
        float last = sides[0][COUNT - 1];
        uint64_t ticket = 0;
        for (size_t i = 0; i < FRAMES; i++) {
            cr_assert_eq(memstrat_plan_submit(plan, (const void *[]){sides[i % 2], sides[i % 2]},
                                              (void *[]){sides[1 - i % 2]}, COUNT, &ticket),
                         MEMSTRAT_SUCCESS);
        }
        cr_assert(memstrat_plan_wait(plan, ticket) == MEMSTRAT_SUCCESS &&
                      sides[0][COUNT - 1] == last * (1 << FRAMES),
                  "%s", routes[r]);
        memstrat_plan_destroy(plan);
        guarded_close(&data);
    }
}

// The first half of each array, or both halves apart. On the simulator, also both ends alone.
Test(executions, arrays_that_are_pinned_in_parts_get_the_right_result) {
    for (size_t i = 0; i < (gpu_is_simulated ? 3 : 2) * COUNT_OF(routes); i++) {
        size_t form = i / COUNT_OF(routes);
        const char *route = routes[i % COUNT_OF(routes)];
        Guarded data;
        guarded_open(&data, &lookup_pipeline, COUNT, PAGEABLE_MEMORY, 0);
        char *seconds[MAX_ARRAYS] = {0};
        for (size_t a = 0; a < data.shape.count; a++) {
            char *start = data.arrays.data[a];
            size_t bytes = array_bytes(&data.shape.arrays[a], COUNT);
            size_t gap = form == 2 ? bytes / 4 : 0;
            seconds[a] = form ? start + bytes / 2 + gap : NULL;
            cr_assert(memstrat_pin(start, bytes / 2) == MEMSTRAT_SUCCESS &&
                          (!form ||
                           memstrat_pin(seconds[a], bytes - bytes / 2 - gap) == MEMSTRAT_SUCCESS),
                      "%s", memstrat_last_error());
        }
        memstrat_plan *plan = plan_for(&data, route, i % 2, 0);
        cr_assert(guarded_run(&data, plan, COUNT), "%s, form %zu: %s", route, form,
                  data.error.text);
        memstrat_plan_destroy(plan);
        for (size_t a = 0; a < data.shape.count; a++) {
            cr_assert(memstrat_unpin(data.arrays.data[a]) == MEMSTRAT_SUCCESS &&
                      (!form || memstrat_unpin(seconds[a]) == MEMSTRAT_SUCCESS));
        }
        guarded_close(&data);
    }
}

Test(executions, a_pin_lasts_until_its_last_holder_lets_go) {
    Guarded data;
    guarded_open(&data, &vector_add_pipeline, COUNT, PAGEABLE_MEMORY, 0);
    void *output = data.outputs[0];
    cr_assert(memstrat_pin(output, sizeof(float) * COUNT) == MEMSTRAT_SUCCESS &&
              memstrat_pin(output, 100) == MEMSTRAT_SUCCESS);
    memstrat_plan *first = plan_for(&data, routes[2], true, 0);
    memstrat_plan *second = plan_for(&data, routes[2], true, 2);
    for (size_t i = 0; i < 3; i++) {
        cr_assert_eq(memstrat_unpin(output), i < 2 ? MEMSTRAT_SUCCESS : MEMSTRAT_BAD_ARGUMENT);
    }
    memstrat_plan_destroy(first);
    cr_assert(guarded_run(&data, second, COUNT), "%s", data.error.text);
    cr_assert_str_eq(memstrat_plan_strategy(second), "streams-registered");
    memstrat_plan_destroy(second);
    struct cudaPointerAttributes attributes;
    cr_assert(cudaPointerGetAttributes(&attributes, output) == cudaSuccess &&
              attributes.type == cudaMemoryTypeUnregistered);
    guarded_close(&data);
}

Test(executions, a_refused_pin_names_its_cause) {
    char *pages = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(memstrat_pin(pages, MIB / 2) == MEMSTRAT_SUCCESS &&
              memstrat_pin(pages, MIB) == MEMSTRAT_UNAVAILABLE);
    assert_contains(memstrat_last_error(), "a part of it is pinned already");
    cr_assert(memstrat_unpin(pages) == MEMSTRAT_SUCCESS && mprotect(pages, MIB, PROT_READ) == 0 &&
              memstrat_pin(pages, MIB) == MEMSTRAT_UNAVAILABLE);
    assert_contains(memstrat_last_error(), "read-only");
    munmap(pages, MIB);
}

static int launch_for_a_picky_library(const memstrat_range *range, struct CUstream_st *stream) {
    struct cudaPointerAttributes input;
    struct cudaPointerAttributes output;
    bool fine = stream && pthread_equal(pthread_self(), *(pthread_t *)range->user) &&
                cudaPointerGetAttributes(&input, range->inputs[0]) == cudaSuccess &&
                cudaPointerGetAttributes(&output, range->outputs[0]) == cudaSuccess &&
                input.type == cudaMemoryTypeDevice && output.type == cudaMemoryTypeDevice;
    return fine ? vector_add_launch(range, stream) : cudaErrorInvalidValue;
}

Test(executions, launches_can_come_from_the_caller_alone_on_a_real_stream_and_device_memory) {
    static const char *const names[] = {"auto", "explicit", "streams", "streams-staged", "hybrid"};
    const size_t count = 3 * MIB / 2;
    pthread_t caller = pthread_self();
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.launch = launch_for_a_picky_library;
    pipeline.user = &caller;
    pipeline.launches_from_caller = 1;
    Guarded data;
    guarded_open(&data, &pipeline, count, PINNED_MEMORY, 0);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        memstrat_plan_options options = guarded_options(&data, names[i]);
        options.threads = 8;
        options.in_flight = 2;
        memstrat_plan *plan = NULL;
        uint64_t ticket = 0;
        guarded_fill(&data, count);
        cr_assert(memstrat_plan_create(&pipeline, &options, &plan) == MEMSTRAT_SUCCESS &&
                      memstrat_plan_submit(plan, data.inputs, data.outputs, count, &ticket) ==
                          MEMSTRAT_SUCCESS &&
                      memstrat_plan_wait(plan, ticket) == MEMSTRAT_SUCCESS &&
                      guarded_check(&data, count),
                  "%s: %s", names[i], memstrat_last_error());
        memstrat_plan_destroy(plan);
    }
    guarded_close(&data);
}
