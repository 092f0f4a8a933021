// Makes each host allocation of a whole command fail in turn. The linker's --wrap sends memstrat's
// own calls here, and Jansson's come through its allocation hooks.
#include "sim/sim.h"
#include "support/measuring.h"

#include <jansson.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_LIVE = 20000 };

static struct {
    pthread_mutex_t lock;
    bool watching;
    size_t made;
    size_t doomed;
    void *live[MAX_LIVE];
    size_t live_count;
} heap = {.lock = PTHREAD_MUTEX_INITIALIZER};

// NOLINTBEGIN(bugprone-reserved-identifier): the linker dictates these names.
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size), *__wrap_realloc(void *old, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size),
    *__wrap_aligned_alloc(size_t alignment, size_t size);
void __real_free(void *memory), __wrap_free(void *memory);

static bool is_doomed(void) {
    pthread_mutex_lock(&heap.lock);
    bool doomed = heap.watching && ++heap.made == heap.doomed;
    pthread_mutex_unlock(&heap.lock);
    return doomed;
}

static void *remember(void *memory) {
    pthread_mutex_lock(&heap.lock);
    if (heap.watching && memory && heap.live_count < MAX_LIVE) {
        heap.live[heap.live_count++] = memory;
    }
    pthread_mutex_unlock(&heap.lock);
    return memory;
}

static void forget(const void *memory) {
    pthread_mutex_lock(&heap.lock);
    for (size_t i = heap.live_count; memory && i-- > 0;) {
        if (heap.live[i] == memory) {
            heap.live[i] = heap.live[--heap.live_count];
            break;
        }
    }
    pthread_mutex_unlock(&heap.lock);
}

void *__wrap_malloc(size_t size) {
    return is_doomed() ? NULL : remember(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size) {
    return is_doomed() ? NULL : remember(__real_calloc(count, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return is_doomed() ? NULL : remember(__real_aligned_alloc(alignment, size));
}

void *__wrap_realloc(void *old, size_t size) {
    if (is_doomed()) {
        return NULL;
    }
    forget(old);
    return remember(__real_realloc(old, size));
}

void __wrap_free(void *memory) {
    forget(memory);
    __real_free(memory);
}

static void watch_jansson_too(void) {
    json_set_alloc_funcs(__wrap_malloc, __wrap_free);
}
// NOLINTEND(bugprone-reserved-identifier)

static void silence(void) {
    cr_assert(freopen("/dev/null", "w", stdout) && freopen("/dev/null", "w", stderr));
}

TestSuite(failing_allocations, .init = silence);

// Returns how many of the failures still gave exit 0, which only a skip for lack of room may.
static size_t fail_each_allocation(char **argv) {
    int argc = 0;
    while (argv[argc]) {
        argc++;
    }
    size_t survived = 0;
    for (size_t doomed = 1;; doomed++) {
        sim_configure((SimConfig){0});
        heap.made = 0;
        heap.doomed = doomed;
        heap.watching = true;
        int status = memstrat_main(&vector_add_pipeline, argc, argv);
        heap.watching = false;
        SimCounters counters = sim_counters();
        cr_assert(heap.live_count + counters.live_objects + counters.violations == 0,
                  "allocation %zu: %zu blocks and %zu objects leaked", doomed, heap.live_count,
                  counters.live_objects);
        if (heap.made < doomed) {
            cr_assert(doomed > 10 && status == MEMSTRAT_EXIT_OK);
            return survived;
        }
        cr_assert(status == MEMSTRAT_EXIT_OK || status == MEMSTRAT_EXIT_FAILED ||
                      status == MEMSTRAT_EXIT_NO_GPU,
                  "allocation %zu gave %d", doomed, status);
        survived += status == MEMSTRAT_EXIT_OK;
    }
}

#define SMALL                                                                                      \
    "--elements=100", "--repeats=1", "--warmup=0", "--chunks=2", "--streams=2", "--copies=engine", \
        "--direct=none", "--slot=1K", "--threads=1", "--gpu-share=50%"
#define FIXTURE SOURCE_FOLDER "/tests/fixtures/format-1.json"

Test(failing_allocations, in_every_strategy) {
    // Four strategies each allocate three arrays with malloc, and are skipped without one. The
    // kernel's first try, with five buffers of its own, is left out, as is the host's memory speed.
    cr_assert_eq(fail_each_allocation((char *[]){"memstrat", SMALL, NULL}), 18);
}

Test(failing_allocations, in_tracing_and_writing_json) {
    watch_jansson_too();
    char *argv[] = {"memstrat",         "timeline",          SMALL, "--work=1",
                    "--json=/dev/null", "--trace=/dev/null", NULL};
    cr_assert_eq(fail_each_allocation(argv), 6);
}

// Apart from the JSON, as each of its thousands of allocations would repeat the long kernels.
Test(failing_allocations, in_balancing_work) {
    char *argv[] = {"memstrat", "timeline", SMALL, NULL};
    cr_assert_eq(fail_each_allocation(argv), 6);
}

Test(failing_allocations, in_reading_and_every_report) {
    char *fixture = FIXTURE;
    char *commands[][8] = {
        {"memstrat", "report", fixture, "--html=/dev/null", "--csv=/dev/null",
         "--markdown=/dev/null"},
        {"memstrat", "advise", "--from", fixture, "--json=/dev/null"},
        {"memstrat", "compare", fixture, fixture, "--json=/dev/null", "--junit=/dev/null",
         "--markdown=/dev/null"},
        {"memstrat", "code", "--from", fixture, "--strategy=explicit"},
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        cr_assert_eq(fail_each_allocation(commands[i]), 0, "%s", commands[i][1]);
    }
}

Test(failing_allocations, execution_allocates_nothing) {
    sim_configure((SimConfig){.device = "hmm"});
    for (size_t i = 0; i < (size_t)STRATEGY_COUNT * 4; i++) {
        memstrat_pipeline pipeline = i % 2 ? histogram_pipeline() : ragged_pipeline();
        MemoryKind kind =
            i % 4 < 2 && MEMSTRAT_MANAGED ? strategy_list[i / 4].memory : PAGEABLE_MEMORY;
        Guarded data;
        guarded_open(&data, &pipeline, 200000, kind, 0);
        memstrat_plan *plan = guarded_plan(
            &data, (Choice){strategy_table[i / 4], {.graph = GRAPH_ON, .chunks = 3}}, i % 3 == 0);
        size_t before = sim_counters().allocations;
        heap.watching = true;
        cr_assert(!plan || memstrat_plan_execute(plan, data.inputs, data.outputs, 200000) ==
                               MEMSTRAT_SUCCESS);
        heap.watching = false;
        cr_assert(heap.made == 0 && sim_counters().allocations == before, "%s",
                  strategy_list[i / 4].name);
        memstrat_plan_destroy(plan);
        guarded_close(&data);
    }
}

Test(failing_allocations, in_making_a_plan) {
    memstrat_pipeline pipeline = histogram_pipeline();
    memstrat_plan_options options = {.struct_size = sizeof options,
                                     .elements = 1000,
                                     .strategy = "hybrid",
                                     .quick = 1,
                                     .in_flight = 2};
    for (heap.doomed = 1; heap.doomed == 1 || heap.made >= heap.doomed - 1; heap.doomed++) {
        memstrat_plan *plan = NULL;
        heap.made = 0;
        heap.watching = true;
        memstrat_code code = memstrat_plan_create(&pipeline, &options, &plan);
        memstrat_plan_destroy(plan);
        heap.watching = false;
        cr_assert((code == MEMSTRAT_SUCCESS) == (heap.made < heap.doomed) &&
                      heap.live_count + sim_counters().live_objects == 0,
                  "allocation %zu", heap.doomed);
    }
    cr_assert_gt(heap.doomed, 10);
}
