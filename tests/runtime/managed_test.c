// The checks around unified memory. traffic_test.c counts what it moves.
#include "sim/sim.h"
#include "support/measuring.h"
#include "support/text_checks.h"

#include <criterion/redirect.h>

TestSuite(managed, .init = cr_redirect_stderr, .disabled = !MEMSTRAT_MANAGED);

static int launch_all_but_one(const memstrat_range *range, struct CUstream_st *stream) {
    memstrat_range fewer = *range;
    fewer.count -= range->first + range->count == MIB;
    return vector_add_launch(&fewer, stream);
}

Test(managed, an_output_that_was_never_written_is_caught_although_outputs_are_discarded) {
    memstrat_pipeline pipeline = vector_add_pipeline;
    pipeline.launch = launch_all_but_one;
    Request request = quick_request(&pipeline, MIB);
    choose(&request, "managed,managed-streams");
    Record record = must_measure(&request);
    for (size_t i = 0; i < 2; i++) {
        assert_contains(record.cases[0].results[i].reason, "first bad index 1048575 ");
        assert_contains(record.cases[0].results[i].reason, "never written");
    }
    record_free(&record);
}

Test(managed, a_planted_discard_of_the_callers_neighbouring_data_is_caught,
     .disabled = !MEMSTRAT_MANAGED || CUDART_VERSION < 13000) {
    for (Plant plant = PLANT_NOTHING; plant <= PLANT_EAGER_DISCARD; plant += PLANT_EAGER_DISCARD) {
        sim_configure((SimConfig){.plant = plant});
        Guarded data;
        guarded_open(&data, &vector_add_pipeline, 100000, MANAGED_MEMORY, 0);
        memstrat_plan *plan = guarded_plan(&data, (Choice){strategy_table[STRATEGY_MANAGED]}, true);
        cr_assert_eq(guarded_run(&data, plan, 100000), plant == PLANT_NOTHING);
        cr_assert_gt(sim_counters().discarded, 0);
        memstrat_plan_destroy(plan);
        guarded_close(&data);
    }
}

Test(managed, without_concurrent_access_the_host_stays_out_while_kernels_run) {
    sim_configure((SimConfig){.device = "wsl"});
    Guarded data;
    guarded_open(&data, &saxpy_pipeline, 100000, MANAGED_MEMORY, 0);
    memstrat_plan *plan = guarded_plan(
        &data, (Choice){strategy_table[STRATEGY_STREAMS_STAGED], {.slot = 64 * KIB, .threads = 2}},
        true);
    cr_assert(guarded_run(&data, plan, 100000) && sim_counters().violations == 0);
    memstrat_plan_destroy(plan);

    memstrat_range range = job_range(&data.job, &data.arrays);
    cr_assert_eq(saxpy_launch(&range, NULL), 0);
    *(volatile char *)data.outputs[0] = 1;
    assert_contains(sim_counters().first_violation, "during a kernel");
    guarded_close(&data);
}

Test(managed, is_skipped_before_allocating_above_80_percent_of_free_memory) {
    for (size_t elements = 100000; elements <= 100001; elements++) {
        sim_configure((SimConfig){.memory = 1500000});
        Request request = quick_request(&vector_add_pipeline, elements);
        choose(&request, "explicit,managed,managed-on-demand");
        Record record = must_measure(&request);
        bool fits = elements == 100000;
        cr_assert_eq(result_named(&record, "managed")->status, fits ? STATUS_OK : STATUS_SKIPPED);
        cr_assert_eq(sim_counters().managed_allocations, fits ? 6 : 0);
        cr_assert_eq(result_named(&record, "explicit")->status, STATUS_OK);
        record_free(&record);
    }
}

Test(managed, a_trace_counts_migrations_and_faults_and_the_host_is_timed_apart) {
    Request request = quick_request(&vector_add_pipeline, MIB / 4);
    choose(&request, "managed-on-demand");
    request.trace = true;
    Record record = must_measure(&request);
    const Result *result = &record.cases[0].results[0];
    const Migration *moved = &result->trace.migration;
    cr_assert(moved->to_gpu_bytes == 3 * MIB && moved->to_host_bytes == MIB &&
                  moved->gpu_faults == 48 && moved->host_faults == 16,
              "%g %g %g %g", moved->to_gpu_bytes, moved->to_host_bytes, moved->gpu_faults,
              moved->host_faults);
    cr_assert(result->host_read_s > 0 && result->host_write_s > 0);
    record_free(&record);
}
