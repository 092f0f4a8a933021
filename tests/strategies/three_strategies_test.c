// The whole idea: one vector add by each of the three implementations, checked against the CPU and
// against each other.
#include "support/measuring.h"

#include <string.h>

enum { COUNT = 100003, RUNS = 20 }; // A prime, so that no chunk or block divides it.

static const struct {
    const char *name;
    memstrat_memory memory;
    const char *tuning;
} strategies[] = {
    {"explicit", MEMSTRAT_MALLOC_MEMORY},
#if MEMSTRAT_MANAGED
    {"managed", MEMSTRAT_MANAGED_MEMORY},
#endif
    {"streams", MEMSTRAT_PINNED_MEMORY, "memstrat-1 strategy=streams chunks=8 streams=4"},
};

static float results[COUNT_OF(strategies)][COUNT];

static void add_by(size_t strategy) {
    const char *name = strategies[strategy].name;
    memstrat_plan_options options = {sizeof options, COUNT, name, strategies[strategy].memory,
                                     .tuning = strategies[strategy].tuning};
    memstrat_plan *plan = NULL;
    cr_assert_eq(memstrat_plan_create(&vector_add_pipeline, &options, &plan), MEMSTRAT_SUCCESS,
                 "%s", memstrat_last_error());

    // Pageable, managed or pinned memory, as the strategy wants it.
    float *a = memstrat_alloc(plan, sizeof *results);
    float *b = memstrat_alloc(plan, sizeof *results);
    float *c = memstrat_alloc(plan, sizeof *results);
    cr_assert(a && b && c, "%s", memstrat_last_error());

    // A race between streams does not show in every run.
    for (size_t run = 1; run <= RUNS; run++) {
        for (size_t i = 0; i < COUNT; i++) {
            a[i] = (float)(i + run) / 7;
            b[i] = 1 / (float)(i + run);
            c[i] = -1;
        }
        cr_assert_eq(memstrat_plan_execute(plan, (const void *[]){a, b}, (void *[]){c}, COUNT),
                     MEMSTRAT_SUCCESS, "%s", memstrat_last_error());
        cr_assert_str_eq(memstrat_plan_strategy(plan), name);
        size_t right = 0;
        for (size_t i = 0; i < COUNT; i++) {
            right += c[i] == a[i] + b[i];
        }
        cr_assert_eq(right, COUNT, "%s was wrong %zu times", name, COUNT - right);
    }
    memcpy(results[strategy], c, sizeof *results);

    memstrat_free(a);
    memstrat_free(b);
    memstrat_free(c);
    memstrat_plan_destroy(plan);
}

Test(three_strategies, agree_with_the_cpu_and_with_each_other, .init = require_gpu) {
    for (size_t strategy = 0; strategy < COUNT_OF(strategies); strategy++) {
        add_by(strategy);
        cr_assert_arr_eq(results[strategy], results[0], sizeof *results, "%s",
                         strategies[strategy].name);
    }
}
