// A plan's checks on C pipelines, with faults and costs that only the simulator can show.
#include "sim/sim.h"
#include "support/measuring.h"
#include "support/text_checks.h"

#include <string.h>

enum { COUNT = 50000, BINS = 16, WARP = 32 };

static unsigned values[COUNT];
static unsigned results[COUNT];
static SimKernel kernel;

static void set_up(void) {
    for (size_t i = 0; i < COUNT; i++) {
        values[i] = (unsigned)(mix64(i + 1) % COUNT);
    }
}

TestSuite(audit, .init = set_up);

static int launch(const memstrat_range *range, struct CUstream_st *stream) {
    return sim_launch(kernel, range, stream);
}

static memstrat_plan *plan_of(SimKernel code, size_t bins, const char *strategy) {
    kernel = code;
    memstrat_pipeline pipeline = {sizeof pipeline, .input_sizes = {4}, .output_sizes = {4},
                                  .output_types = {MEMSTRAT_INT32}, .launch = launch};
    pipeline.output_roles[0] = (memstrat_role){bins ? MEMSTRAT_REDUCTION : MEMSTRAT_PLAIN, bins};
    memstrat_plan_options options = {sizeof options, COUNT, strategy,
                                     .inputs = (const void *[]){values},
                                     .outputs = (void *[]){results}};
    memstrat_plan *plan = NULL;
    cr_assert_eq(memstrat_plan_create(&pipeline, &options, &plan), MEMSTRAT_SUCCESS, "%s",
                 memstrat_last_error());
    return plan;
}

static memstrat_code execute(memstrat_plan *plan, size_t count) {
    return memstrat_plan_execute(plan, (const void *[]){values}, (void *[]){results}, count);
}

static unsigned *at(void *array, size_t index, bool writing) {
    unsigned *value = sim_reach((unsigned *)array + index, sizeof *value, writing);
    cr_assert_not_null(value, "%s", sim_counters().first_violation);
    return value;
}

// As on a GPU, the threads of a warp all read before any writes.
static void count_without_atomics(const memstrat_range *range) {
    unsigned before[BINS];
    for (size_t i = 0; i < range->count; i++) {
        for (size_t bin = 0; i % WARP == 0 && bin < BINS; bin++) {
            before[bin] = *at(range->outputs[0], bin, false);
        }
        size_t bin = *at(range->inputs[0], i, false) % BINS;
        *at(range->outputs[0], bin, true) = before[bin] + 1;
    }
}

Test(audit, a_histogram_without_atomics_is_refused) {
    memstrat_plan *plan = plan_of(count_without_atomics, BINS, "explicit");
    cr_assert_eq(execute(plan, COUNT), MEMSTRAT_BAD_ARGUMENT);
    assert_contains(memstrat_last_error(), "output 0 is not what its elements add up to");
    assert_contains(memstrat_last_error(), "atomicAdd");
    memstrat_plan_destroy(plan);
}

// As an element function runs: alone on the partial result, and else each on a zero of its own.
static void keep_the_largest(const memstrat_range *range) {
    unsigned *best = at(range->outputs[0], 0, true);
    for (size_t i = 0; i < range->count; i++) {
        unsigned value = *at(range->inputs[0], i, false);
        *best = range->count > 1 ? *best + value : (unsigned)max_size(*best, value);
    }
}

Test(audit, a_sum_of_1_5_and_3_that_is_a_maximum_is_refused) {
    memcpy(values, (unsigned[]){1, 5, 3}, 3 * sizeof *values);
    memstrat_plan *plan = plan_of(keep_the_largest, 1, "explicit");
    cr_assert_eq(execute(plan, 3), MEMSTRAT_BAD_ARGUMENT);
    assert_contains(memstrat_last_error(), "`combine`");
    cr_assert_eq(results[0], 0);
    memstrat_plan_destroy(plan);
}

static void gather(const memstrat_range *range) {
    for (size_t i = 0; i < range->count; i++) {
        *at(range->outputs[0], i, true) =
            *at(range->inputs[0], *at(range->inputs[0], i, false), false);
    }
}

Test(audit, neither_trials_nor_the_check_lead_a_gather_out_of_bounds) {
    static const char *const strategies[] = {"auto", "streams", "streams-staged"};
    for (size_t s = 0; s < COUNT_OF(strategies); s++) {
        memset(results, 0, sizeof results);
        memstrat_plan *plan = plan_of(gather, 0, strategies[s]);
        cr_assert_eq(execute(plan, COUNT), MEMSTRAT_SUCCESS, "%s", memstrat_last_error());
        assert_contains(memstrat_plan_warning(plan), "MEMSTRAT_UNCUT");
        for (size_t i = 0; i < COUNT; i++) {
            cr_assert_eq(results[i], values[values[i]]);
        }
        memstrat_plan_destroy(plan);
    }
    cr_assert_eq(sim_counters().violations + sim_counters().live_objects, 0);
}

static void twice(const memstrat_range *range) {
    for (size_t i = 0; i < range->count; i++) {
        *at(range->outputs[0], i, true) = 2 * *at(range->inputs[0], i, false);
    }
}

Test(audit, it_uploads_the_data_twice_keeps_no_memory_and_leaves_later_calls_alone) {
    memstrat_plan *plan = plan_of(twice, 0, "explicit");
    SimCounters planned = sim_counters();
    cr_assert_eq(execute(plan, COUNT), MEMSTRAT_SUCCESS);
    SimCounters first = sim_counters();
    cr_assert_eq(first.uploaded - planned.uploaded, 3 * sizeof values);
    cr_assert_eq(first.live_objects, planned.live_objects);
    cr_assert_eq(execute(plan, COUNT), MEMSTRAT_SUCCESS);
    cr_assert_eq(sim_counters().uploaded - first.uploaded, sizeof values);
    cr_assert_eq(sim_counters().allocations, first.allocations);
    cr_assert_null(memstrat_plan_warning(plan));
    memstrat_plan_destroy(plan);
}

static void accumulate(const memstrat_range *range) {
    for (size_t i = 0; i < range->count; i++) {
        *at(range->outputs[0], i, true) += *at(range->inputs[0], i, false);
    }
}

Test(audit, an_output_that_is_read_is_refused_by_default) {
    memstrat_plan *plan = plan_of(accumulate, 0, "auto");
    cr_assert_eq(execute(plan, COUNT), MEMSTRAT_BAD_ARGUMENT);
    assert_contains(memstrat_last_error(), "MEMSTRAT_IN_PLACE");
    memstrat_plan_destroy(plan);
}

Test(audit, with_no_room_for_the_check_the_outputs_go_up_too) {
    static const char *const strategies[] = {"explicit", "streams-staged", "streams-registered"};
    kernel = accumulate;
    memstrat_pipeline pipeline = {sizeof pipeline, .input_sizes = {4}, .output_sizes = {4},
                                  .launch = launch, .range_multiple = MEMSTRAT_UNCUT};
    for (size_t s = 0; s < COUNT_OF(strategies); s++) {
        sim_configure((SimConfig){.memory = 3 * sizeof values});
        memstrat_plan_options options = {sizeof options,
                                         COUNT,
                                         strategies[s],
                                         .inputs = (const void *[]){values},
                                         .outputs = (void *[]){results},
                                         .quick = 1};
        memstrat_plan *plan = NULL;
        cr_assert_eq(memstrat_plan_create(&pipeline, &options, &plan), MEMSTRAT_SUCCESS, "%s",
                     memstrat_last_error());
        for (int call = 0; call < 2; call++) {
            memcpy(results, values, sizeof values);
            cr_assert_eq(execute(plan, COUNT), MEMSTRAT_SUCCESS, "%s", memstrat_last_error());
            for (size_t i = 0; i < COUNT; i++) {
                cr_assert_eq(results[i], 2 * values[i], "%s", strategies[s]);
            }
        }
        assert_contains(memstrat_plan_warning(plan), "uploads the outputs too");
        memstrat_plan_destroy(plan);
    }
}
