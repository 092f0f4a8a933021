// Times the plan API on vector add, as a user calls it: `auto` beside each strategy for the same
// buffers, and `create` with and without trials. It prints a line of JSON for each, for targets.py.
//
//     bench-plans ELEMENTS malloc|pinned cpu|gpu
//
// With "gpu" the pipeline has no host function.
#include "base/clock.h"
#include "base/median.h"
#include "base/strategies.h"
#include "engine/filling.h"
#include "workloads/workloads.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 5, MAX_RUNS = 40, AUTO = STRATEGY_COUNT };
#define ROUND_S 0.03

typedef struct {
    memstrat_pipeline pipeline;
    memstrat_plan_options options;
    Shape shape;
    Job job;
    Arrays arrays;
    uint64_t runs;
} Bench;

typedef struct {
    memstrat_plan *plan;
    double create_s;
    double samples_s[ROUNDS * MAX_RUNS];
    size_t count;
} Entrant;

typedef struct {
    const Arrays *arrays;
    atomic_size_t wrong;
} Check;

static void check_share(void *context, size_t part, size_t parts) {
    Check *check = context;
    const float *a = (const float *)check->arrays->data[0];
    const float *b = (const float *)check->arrays->data[1];
    const float *c = (const float *)check->arrays->data[2];
    Share share = share_of(check->arrays->count, 1024, part, parts);
    size_t wrong = 0;
    for (size_t i = share.first; i < share.first + share.count; i++) {
        wrong += c[i] != a[i] + b[i];
    }
    check->wrong += wrong;
}

static bool is_right(const Bench *bench) {
    Check check = {&bench->arrays, 0};
    pool_run(workers_for_elements(&bench->job, bench->arrays.count), check_share, &check);
    return check.wrong == 0;
}

// Under the timing rule of docs/method.md. The first run of a round is not counted.
static bool take_round(Bench *bench, Entrant *entrant) {
    int64_t begun = clock_now();
    for (size_t run = 0; run <= MAX_RUNS && (run <= 2 || seconds_since(begun) < ROUND_S); run++) {
        fill_arrays(&bench->job, &bench->arrays, &(Filling){++bench->runs, 0xFB, NULL});
        int64_t start = clock_now();
        memstrat_code code = memstrat_plan_execute(entrant->plan, bench->options.inputs,
                                                   bench->options.outputs, bench->arrays.count);
        double seconds = seconds_since(start);
        if (code != MEMSTRAT_SUCCESS || !is_right(bench)) {
            return false;
        }
        if (run > 0) {
            entrant->samples_s[entrant->count++] = seconds;
        }
    }
    return true;
}

static bool create(const Bench *bench, memstrat_plan_options options, Entrant *entrant) {
    int64_t start = clock_now();
    bool ok = memstrat_plan_create(&bench->pipeline, &options, &entrant->plan) == MEMSTRAT_SUCCESS;
    entrant->create_s = seconds_since(start);
    return ok;
}

static bool time_creation(const Bench *bench, const char *name, const char *tuning) {
    memstrat_plan_options options = bench->options;
    options.tuning = tuning;
    options.quick = tuning == NULL;
    double seconds[ROUNDS];
    bool ok = true;
    for (size_t i = 0; ok && i < ROUNDS; i++) {
        Entrant entrant = {0};
        ok = create(bench, options, &entrant);
        seconds[i] = entrant.create_s;
        memstrat_plan_destroy(entrant.plan);
    }
    return ok &&
           printf("{\"name\": \"%s\", \"create_s\": %g}\n", name, median_of(seconds, ROUNDS)) > 0;
}

static bool compete(Bench *bench, MemoryKind memory, Entrant entrants[AUTO + 1]) {
    bool ok = true;
    for (size_t id = 0; ok && id <= AUTO; id++) {
        const StrategyInfo *info = id == AUTO ? NULL : &strategy_list[id];
        memstrat_plan_options options = bench->options;
        options.strategy = info ? info->name : "auto";
        if (!info || (info->processor == ON_CPU && bench->pipeline.expect) ||
            (info->memory == memory && !info->migrates && !info->pins_in_place &&
             (info->processor == ON_GPU || bench->pipeline.expect))) {
            ok = create(bench, options, &entrants[id]);
        }
    }
    for (size_t turn = 0; ok && turn < (size_t)ROUNDS * (AUTO + 1); turn++) {
        ok = !entrants[turn % (AUTO + 1)].plan || take_round(bench, &entrants[turn % (AUTO + 1)]);
    }
    for (size_t id = 0; ok && id <= AUTO; id++) {
        if (entrants[id].plan) {
            printf("{\"name\": \"%s\", \"median_s\": %g, \"create_s\": %g, \"tuning\": \"%s\"}\n",
                   id == AUTO ? "auto" : strategy_list[id].name,
                   median_of(entrants[id].samples_s, entrants[id].count), entrants[id].create_s,
                   memstrat_plan_tuning(entrants[id].plan));
        }
    }
    return ok && time_creation(bench, "quick", NULL) &&
           time_creation(bench, "saved", memstrat_plan_tuning(entrants[AUTO].plan));
}

int main(int argc, char **argv) {
    size_t elements = argc == 4 ? strtoull(argv[1], NULL, 10) : 0;
    if (elements == 0) {
        fputs("usage: bench-plans ELEMENTS malloc|pinned cpu|gpu\n", stderr);
        return 2;
    }
    bool pinned = strcmp(argv[2], "pinned") == 0;
    Bench bench = {vector_add_pipeline, MEMSTRAT_PLAN_OPTIONS_INIT, shape_of(&vector_add_pipeline)};
    bench.pipeline.expect = strcmp(argv[3], "cpu") == 0 ? bench.pipeline.expect : NULL;
    bench.job = (Job){&bench.pipeline, &bench.shape, workload_of(&bench.pipeline, elements),
                      .threads = pool_survey()};
    bench.arrays = job_arrays(&bench.job);
    char **data = bench.arrays.data;
    for (size_t i = 0; i < 3; i++) {
        data[i] = pinned ? memstrat_alloc(NULL, elements * sizeof(float))
                         : malloc(elements * sizeof(float));
    }
    bench.options.elements = elements;
    bench.options.inputs = (const void *[]){data[0], data[1]};
    bench.options.outputs = (void *[]){data[2]};
    Entrant entrants[AUTO + 1] = {0};
    bool ok = data[0] && data[1] && data[2];
    if (ok) {
        fill_arrays(&bench.job, &bench.arrays, &(Filling){0});
        ok = compete(&bench, pinned ? PINNED_MEMORY : PAGEABLE_MEMORY, entrants);
    }
    if (!ok) {
        fprintf(stderr, "bench-plans: %s\n",
                memstrat_last_error()[0] ? memstrat_last_error() : "a wrong result, or no memory");
    }
    for (size_t id = 0; id <= AUTO; id++) {
        memstrat_plan_destroy(entrants[id].plan);
    }
    for (size_t i = 0; i < 3; i++) {
        (pinned ? memstrat_free : free)(data[i]);
    }
    return !ok;
}
