// What a kernel file's host turns move, and that the check notices when they move too little.
#include "compiler/kernel.h"
#include "measure/runner.h"
#include "plan/catalogue.h"
#include "sim/sim.h"
#include "support/measuring.h"
#include "support/text_checks.h"

#define ARRAY MIB

enum { TURNS = 3 };

static Kernel *kernel;
static Guarded place;
static Job job;

static void start(void) {
    Error error = {0};
    kernel =
        kernel_open(&(KernelSource){{"test.cu", "#pragma memstrat steps 4\n"
                                                "__device__ void element(double &u) { u += 1; }"}},
                    &error);
    cr_assert_not_null(kernel, "%s", error.text);
    kernel_add_host_turns(kernel, 1);
    guarded_open(&place, &kernel->pipeline, 1, PAGEABLE_MEMORY, 0);
    job = place.job;
    job.workload.elements = ARRAY / sizeof(double);
    cr_assert(job_open_device(&job, &error), "%s", error.text);
}

static void finish(void) {
    job_close_device(&job);
    guarded_close(&place);
    kernel_close(kernel);
}

TestSuite(host_turns, .init = start, .fini = finish);

static void assert_moves(StrategyId id, size_t due) {
    Choice choice = {strategy_table[id]};
    Error error = {0};
    Reference reference;
    Runner runner;
    double seconds = 0;
    cr_assert(runner_check(&job, &choice, false, 0, &error) &&
                  reference_build(&reference, &job, 0, &error) &&
                  runner_start(&runner, &job, 0, &choice, &error) &&
                  runner_prepare(&runner, &error),
              "%s", error.text);
    SimCounters before = sim_counters();
    cr_assert(runner_time(&runner, &seconds, &error), "%s", error.text);
    SimCounters after = sim_counters();
    bool migrates = strategy_list[id].migrates;
    size_t up =
        migrates ? after.migrated_up - before.migrated_up : after.uploaded - before.uploaded;
    size_t down = migrates ? after.migrated_down - before.migrated_down
                           : after.downloaded - before.downloaded;
    cr_assert(up == due && down == due, "%s: %zu up and %zu down, not %zu", strategy_list[id].name,
              up, down, due);
    cr_assert_eq(after.faults > before.faults, id == STRATEGY_MANAGED_ON_DEMAND);
    cr_assert(runner_verify(&runner, &reference, &error) && !after.violations, "%s", error.text);
    runner_stop(&runner, &error);
    reference_close(&reference);
}

Test(host_turns, copies_and_migrations_follow_the_share) {
    static const StrategyId ids[] = {STRATEGY_EXPLICIT, STRATEGY_EXPLICIT_PINNED, STRATEGY_MANAGED,
                                     STRATEGY_MANAGED_ON_DEMAND};
    for (size_t i = 0; i < (MEMSTRAT_MANAGED ? COUNT_OF(ids) : 2); i++) {
        for (size_t part = 1; part <= 16; part *= 4) {
            job.workload.host_share = 1 / (double)part;
            assert_moves(ids[i], ARRAY + TURNS * ARRAY / part);
        }
    }
}

Test(host_turns, a_lone_element_still_draws_its_page_to_the_host, .disabled = !MEMSTRAT_MANAGED) {
    job.workload.host_share = 1e-6;
    assert_moves(STRATEGY_MANAGED_ON_DEMAND, ARRAY + TURNS * SIM_PAGE);
}

// Explicit copies, on a "GPU" that is a second array.
typedef struct {
    double *host;
    double *gpu;
    size_t copies;
    size_t skipped; // Counts the turns' copies from 1.
} Careless;

static bool add_one(void *context, size_t from, size_t to, Error *error) {
    const Careless *careless = context;
    for (size_t i = 0; i < job.workload.elements; i++) {
        careless->gpu[i] += (double)(to - from);
    }
    return job_may_go_on(&job, error);
}

static bool copy_share(void *context, bool to_host, Error *error) {
    Careless *careless = context;
    if (++careless->copies != careless->skipped) {
        memcpy(to_host ? careless->host : careless->gpu, to_host ? careless->gpu : careless->host,
               ARRAY / 4);
    }
    return job_may_go_on(&job, error);
}

Test(host_turns, the_check_notices_any_one_copy_that_is_skipped) {
    static double host[ARRAY / sizeof(double)];
    static double gpu[ARRAY / sizeof(double)];
    Error error = {0};
    Reference reference;
    job.workload.host_share = 0.25;
    cr_assert(reference_build(&reference, &job, 0, &error), "%s", error.text);
    Arrays arrays = job_arrays(&job);
    arrays.data[0] = (char *)host;
    for (size_t skipped = 0; skipped <= 2 * (size_t)TURNS; skipped++) {
        Filling filling = filling_for(0, 0);
        fill_arrays(&job, &arrays, &filling);
        memcpy(gpu, host, ARRAY);
        Turns turns = {add_one, copy_share, &(Careless){host, gpu, 0, skipped}};
        cr_assert(job_take_turns(&job, &arrays, turns, &error));
        memcpy(host, gpu, ARRAY);
        cr_assert_eq(reference_check(&reference, 0, &arrays, &(Error){0}), skipped == 0, "%zu",
                     skipped);
    }
    reference_close(&reference);
}

Test(host_turns, a_tuning_line_is_for_its_own_turns) {
    memstrat_plan_options options = {
        .struct_size = sizeof options,
        .elements = 100,
        .tuning = "memstrat-1 strategy=explicit host-turns=every1,share10000"};
    memstrat_plan *plan = NULL;
    cr_assert_neq(memstrat_plan_create(&kernel->for_plans, &options, &plan), MEMSTRAT_SUCCESS);
    assert_contains(memstrat_last_error(), "other turns of the host: every1,share10000, not none");
    cr_assert_eq(memstrat_plan_create(&kernel->pipeline, &options, &plan), MEMSTRAT_SUCCESS, "%s",
                 memstrat_last_error());
    memstrat_plan_destroy(plan);
}
