// The managed strategies have no proof on hardware, so every byte that they move is counted here.
#include "measure/strategies.h"
#include "sim/sim.h"
#include "support/measuring.h"
#include "support/text_checks.h"
#include "vector_add/formula.h"

#include <criterion/redirect.h>

enum { PAGES = 40, RUNS = 4 };
#define ELEMENTS (PAGES * SIM_PAGE / sizeof(float) - 3)
#define VECTOR (PAGES * SIM_PAGE)

#define PREFETCH strategy_table[INDEX_OF_managed_prefetch]
#define ON_DEMAND_ONLY strategy_table[INDEX_OF_managed_on_demand]

TestSuite(managed, .init = cr_redirect_stderr, .disabled = !MEMSTRAT_MANAGED);

typedef struct {
    size_t up;
    size_t down;
    size_t faults;
    size_t resident_at_start; // On the GPU when the clock starts.
    size_t output_left;       // On the GPU when it stops.
} Traffic;

static size_t on_device(const Runner *runner, size_t array) {
    return sim_managed_bytes_on_device(runner->instance.host.arrays.data[array]);
}

// What moves between the start and the stop of the clock, in each run.
static void audit(const char *device, uint64_t seed, const Strategy *strategy, double touch,
                  Traffic runs[RUNS]) {
    sim_configure((SimConfig){.device = device, .seed = seed});
    Workload workload = workload_of(&vector_add_pipeline, ELEMENTS);
    workload.touch = touch;
    workload.passes = 2;
    Bench bench;
    Runner runner;
    Error error = {0};
    bench_open(&bench, workload, (Settings){0});
    cr_assert(runner_start(&runner, &bench.job, strategy, "audited", &error), "%s", error.text);
    for (size_t i = 0; i < RUNS; i++) {
        double seconds = 0;
        cr_assert(runner_prepare(&runner, &error), "%s", error.text);
        size_t resident = on_device(&runner, 0) + on_device(&runner, 1) + on_device(&runner, 2);
        SimCounters before = sim_counters();
        cr_assert(runner_time(&runner, &seconds, &error), "%s", error.text);
        SimCounters after = sim_counters();
        runs[i] = (Traffic){after.migrated_up - before.migrated_up,
                            after.migrated_down - before.migrated_down,
                            after.faults - before.faults, resident, on_device(&runner, 2)};
        cr_assert(before.queued == 0 && after.queued == 0, "work crosses the edge of a run");
        cr_assert(runner_verify(&runner, &bench.reference, &error), "%s", error.text);
    }
    runner_stop(&runner, &error);
    bench_close(&bench);
    cr_assert(!error.kind && !sim_counters().violations && !sim_counters().live_objects);
}

static bool every_run_moves(const char *device, const Strategy *strategy, double touch,
                            Traffic due) {
    bool all = true;
    for (uint64_t seed = 0; seed < 2; seed++) {
        Traffic runs[RUNS];
        audit(device, seed, strategy, touch, runs);
        for (size_t i = 0; i < RUNS; i++) {
            all &= memcmp(&runs[i], &due, sizeof due) == 0;
        }
    }
    return all;
}

Test(managed, prefetch_moves_everything_up_and_the_output_down_without_a_fault) {
    Traffic due = {.up = 3 * VECTOR, .down = VECTOR};
    cr_assert(every_run_moves("discrete", PREFETCH, 1, due));
    cr_assert(every_run_moves("coherent", PREFETCH, 1, due));
    cr_assert(every_run_moves("discrete", PREFETCH, 0.1, due), "it cannot know what is touched");
}

Test(managed, on_demand_faults_the_same_bytes_over) {
    cr_assert(every_run_moves("discrete", ON_DEMAND_ONLY, 1,
                              (Traffic){3 * VECTOR, VECTOR, 4 * (size_t)PAGES}));
}

Test(managed, on_demand_moves_only_the_touched_inputs) {
    size_t touched = 0;
    for (size_t page = 0; page < PAGES; page++) {
        touched += is_touched(page * TOUCH_BLOCK, touch_threshold(0.25));
    }
    cr_assert(touched >= 8 && touched <= 12, "%zu of 40 pages", touched);
    Traffic due = {VECTOR + 2 * touched * SIM_PAGE, VECTOR, 2 * (PAGES + touched)};
    cr_assert(every_run_moves("discrete", ON_DEMAND_ONLY, 0.25, due));
}

Test(managed, without_concurrent_access_the_launch_moves_everything) {
    cr_assert(every_run_moves("wsl", ON_DEMAND_ONLY, 0.25, (Traffic){3 * VECTOR, VECTOR, PAGES}));
}

Test(managed, on_a_coherent_link_on_demand_still_uploads_in_every_run) {
    Traffic due = {.up = 3 * VECTOR, .faults = 3 * (size_t)PAGES, .output_left = VECTOR};
    cr_assert(every_run_moves("coherent", ON_DEMAND_ONLY, 1, due));
}

Test(managed, planted_inputs_left_on_the_gpu_are_caught) {
    Strategy without_reset = *PREFETCH;
    without_reset.prepare = NULL;
    Traffic runs[RUNS];
    audit("coherent", 0, &without_reset, 1, runs);
    cr_assert_eq(runs[1].resident_at_start, 2 * VECTOR);
    cr_assert_not(every_run_moves("coherent", &without_reset, 1, (Traffic){3 * VECTOR, VECTOR}));
}

static bool run_without_download(Instance *self, Error *error) {
    return job_launch(self->job, &self->host.arrays, 0, ELEMENTS, NULL, error) &&
           CUDA_OK(error, cudaStreamSynchronize(NULL));
}

Test(managed, a_planted_missing_download_is_caught_although_the_result_is_right) {
    Strategy lazy = *ON_DEMAND_ONLY;
    lazy.run = run_without_download;
    Traffic runs[RUNS];
    audit("discrete", 0, &lazy, 1, runs);
    cr_assert(runs[0].down == 0 && runs[0].output_left == VECTOR);
}

Test(managed, a_planted_prefetch_without_support_is_caught) {
    sim_configure((SimConfig){.device = "wsl"});
    Strategy unasking = *ON_DEMAND_ONLY;
    unasking.run = PREFETCH->run;
    Bench bench;
    Runner runner;
    Error error = {0};
    double seconds = 0;
    bench_open(&bench, workload_of(&vector_add_pipeline, 1000), (Settings){0});
    cr_assert(runner_start(&runner, &bench.job, &unasking, "planted", &error));
    cr_assert_not(runner_run(&runner, &bench.reference, &seconds, &error));
    assert_contains(error.text, "cudaMemPrefetchAsync failed: cudaErrorInvalidDevice");
    cr_assert_eq(sim_counters().violations, 1);
    runner_stop(&runner, &error);
    bench_close(&bench);
}

Test(managed, a_planted_touch_during_a_kernel_is_caught_without_concurrent_access) {
    sim_configure((SimConfig){.device = "wsl"});
    void *data = NULL;
    cr_assert_eq(managed_allocate(&data, 64), cudaSuccess);
    memstrat_range range = {.count = 4, .inputs = {data, data}, .outputs = {data}, .touch = 1};
    cr_assert_eq(vector_add_launch(&range, NULL), 0);
    *(volatile char *)data = 1;
    assert_contains(sim_counters().first_violation, "during a kernel");
    cudaFree(data);
}

Test(managed, is_skipped_before_allocating_above_80_percent_of_free_memory) {
    for (size_t elements = 100000; elements <= 100001; elements++) {
        sim_configure((SimConfig){.memory = 1500000});
        Request request = quick_request(&vector_add_pipeline, elements);
        Record record = must_measure(&request);
        bool fits = elements == 100000;
        cr_assert_eq(result_named(&record, "managed")->status, fits ? STATUS_OK : STATUS_SKIPPED);
        cr_assert_eq(sim_counters().managed_allocations, fits ? 6 : 0);
        cr_assert_eq(result_named(&record, "explicit")->status, STATUS_OK);
        record_free(&record);
    }
}
