// What the planner chooses, by the simulator's made-up clock.
#include "engine/trials.h"
#include "plan/planner.h"
#include "sim/sim.h"
#include "support/measuring.h"
#include "support/text_checks.h"

#include <criterion/redirect.h>
#include <locale.h>
#include <stdlib.h>

enum { COUNT = 65536, HEAVY = 40 }; // A heavy kernel takes about as long as the copies.

// Each test is a process of its own.
static Guarded data;
static unsigned kernel_work;
static size_t host_ns_a_thousand; // Elements.
static size_t launches;

static void reach_arrays(const memstrat_range *range) {
    sim_reach(range->inputs[0], sizeof(float) * range->count, false);
    sim_reach(range->inputs[1], sizeof(float) * range->count, false);
    sim_reach(range->outputs[0], sizeof(float) * range->count, true);
}

static int launch(const memstrat_range *range, struct CUstream_st *stream) {
    memstrat_range weighed = *range;
    weighed.work = kernel_work;
    launches++;
    return sim_launch(reach_arrays, &weighed, stream);
}

static void spend_host_time(const memstrat_range *range) {
    sim_spend_ns(range->count * host_ns_a_thousand / 1000);
}

// Nothing here reads results, so the pipeline only takes time.
static Job job_of(size_t elements, bool host_function) {
    static memstrat_pipeline pipeline;
    pipeline = vector_add_pipeline;
    pipeline.fill = NULL;
    pipeline.launch = launch;
    pipeline.expect = host_function ? spend_host_time : NULL;
    return (Job){
        &pipeline,        &data.shape,  workload_of(&pipeline, elements),
        .gpu = &data.gpu, .threads = 1, .free_device_bytes = GIB,
    };
}

static void begin(void) {
    unsetenv("MEMSTRAT_LOG");
    guarded_open(&data, &vector_add_pipeline, 1, PAGEABLE_MEMORY, 0);
}

static void finish(void) {
    guarded_close(&data);
    SimCounters counters = sim_counters();
    cr_assert_eq(counters.violations + counters.live_objects, 0, "%s", counters.first_violation);
}

TestSuite(planner, .init = begin, .fini = finish);

static double gpu_element_s;

static Choice auto_choice(Job job, IntendedUse use) {
    Choice chosen;
    Error error = {0};
    cr_assert(choose_strategy(&job, &use, &chosen, &gpu_element_s, &error), "%s", error.text);
    cr_assert_eq(sim_counters().managed_allocations, 0);
    return chosen;
}

#define assert_chooses(job, use, expected)                                                         \
    do {                                                                                           \
        Choice chosen = auto_choice(job, use);                                                     \
        cr_assert_str_eq(info_of(chosen.strategy)->name, expected, "got %s",                       \
                         choice_label(&chosen).text);                                              \
    } while (0)

static const IntendedUse on_malloc = {PAGEABLE_MEMORY};
static const IntendedUse on_pinned = {PINNED_MEMORY};

Test(planner, the_guess_follows_size_memory_and_runs_and_launches_nothing) {
    const char *small_managed = MEMSTRAT_MANAGED ? "managed" : "streams-staged";
    const char *large_managed = MEMSTRAT_MANAGED ? "managed-streams" : "streams-staged";
    const struct {
        size_t elements;
        IntendedUse use;
        const char *strategy;
    } cases[] = {
        {1000, {PINNED_MEMORY, .quick = true}, "cpu"},
        {MIB, {PAGEABLE_MEMORY, .quick = true, .may_pin = true}, "streams-staged"},
        {COUNT, {PAGEABLE_MEMORY, .runs = 1}, "explicit"},
        {16 * MIB, {PAGEABLE_MEMORY, .runs = 2}, "streams-staged"},
        {MIB, {PINNED_MEMORY, .quick = true}, "zero-copy"},
        {16 * MIB, {PINNED_MEMORY, .quick = true}, "streams"},
        {MIB, {MANAGED_MEMORY, .quick = true}, small_managed},
        {16 * MIB, {MANAGED_MEMORY, .quick = true}, large_managed},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_chooses(job_of(cases[i].elements, true), cases[i].use, cases[i].strategy);
        cr_assert(launches == 0 && gpu_element_s == 0, "case %zu", i);
    }
}

Test(planner, trials_overrule_the_guess_and_give_a_heavy_kernel_overlap) {
    kernel_work = HEAVY;
    assert_chooses(job_of(COUNT, false), ((IntendedUse){PINNED_MEMORY, .quick = true}),
                   "zero-copy");
    Choice first = auto_choice(job_of(COUNT, false), on_pinned);
    cr_assert(first.strategy->id == STRATEGY_STREAMS && first.tuning.chunks > 1, "%s",
              choice_label(&first).text);
    Choice again = auto_choice(job_of(COUNT, false), on_pinned);
    cr_assert_str_eq(choice_label(&again).text, choice_label(&first).text);
}

Test(planner, trials_tune_a_named_strategy) {
    kernel_work = HEAVY;
    Job job = job_of(COUNT, false);
    for (int quick = 0; quick <= 1; quick++) {
        Choice chosen;
        cr_assert(choose_tuning(strategy_table[STRATEGY_STREAMS], &job,
                                &(IntendedUse){.quick = quick}, &chosen, &(Error){0}));
        cr_assert_eq(chosen.tuning.chunks == 1, quick);
    }
}

Test(planner, the_quicker_way_through_pageable_memory_wins) {
    sim_configure((SimConfig){.pageable_rate = 2});
    assert_chooses(job_of(COUNT, false), on_malloc, "streams-staged");
    sim_configure((SimConfig){.pageable_rate = 32, .host_rate = 2});
    assert_chooses(job_of(COUNT, false), on_malloc, "explicit");
}

Test(planner, a_cheap_host_function_wins_and_a_costly_one_loses_unless_the_link_is_slow) {
    sim_configure((SimConfig){.host_rate = 100});
    assert_chooses(job_of(COUNT, true), on_malloc, "cpu");
    assert_chooses(job_of(COUNT, true), (IntendedUse){MANAGED_MEMORY}, "cpu");
    host_ns_a_thousand = 3000;
    cr_assert_eq(info_of(auto_choice(job_of(COUNT, true), on_malloc).strategy)->processor, ON_GPU);
    cr_assert_eq(gpu_element_s, 0);
    assert_chooses(job_of(COUNT, true), (IntendedUse){MANAGED_MEMORY},
                   MEMSTRAT_MANAGED ? "managed" : "streams-staged");
    sim_configure((SimConfig){.host_rate = 100, .link_rate = 1});
    assert_chooses(job_of(COUNT, true), on_malloc, "cpu");
    // An element is 8 bytes up and 4 down, at a byte a nanosecond.
    cr_assert(gpu_element_s > 8e-9 && gpu_element_s < 14e-9, "%g", gpu_element_s);
}

Test(planner, a_cpu_and_a_gpu_of_like_pace_share_the_work) {
    sim_configure((SimConfig){.host_rate = 1000});
    host_ns_a_thousand = 900;
    assert_chooses(job_of(COUNT, true), on_pinned, "hybrid");
    cr_assert_gt(gpu_element_s, 0);
}

Test(planner, it_pins_in_place_only_when_allowed_and_never_takes_system) {
    guarded_close(&data);
    sim_configure((SimConfig){.device = "hmm", .pageable_rate = 2});
    guarded_open(&data, &vector_add_pipeline, 1, PAGEABLE_MEMORY, 0);
    assert_chooses(job_of(COUNT, false), on_malloc, "streams-staged");
    assert_chooses(job_of(COUNT, false), ((IntendedUse){.may_pin = true}), "streams-registered");
}

static const char *standard_error(void) {
    static char text[65536];
    fclose(stderr);
    text[fread(text, 1, sizeof text - 1, cr_get_redirected_stderr())] = '\0';
    return text;
}

Test(planner, it_is_silent_unless_asked) {
    cr_redirect_stderr();
    auto_choice(job_of(COUNT, true), on_pinned);
    setenv("MEMSTRAT_LOG", "planet,pla", 1);
    auto_choice(job_of(COUNT, true), on_pinned);
    cr_assert_str_empty(standard_error());
}

Test(planner, the_log_accounts_for_every_strategy_and_every_choice) {
    cr_redirect_stderr();
    setenv("MEMSTRAT_LOG", "other,plan", 1);
    setlocale(LC_ALL, "de_DE.UTF-8"); // Where it is installed.
    Job job = job_of(COUNT, false);
    Choice chosen = auto_choice(job, on_pinned);
    Choice other;
    cr_assert(
        choose_saved(chosen.strategy, &job, chosen.tuning, &other, &(Error){0}) &&
        choose_tuning(strategy_table[STRATEGY_EXPLICIT], &job, &on_malloc, &other, &(Error){0}));
    auto_choice(job, (IntendedUse){.runs = 1});
    const char *log = standard_error();
    for (StrategyId id = 0; id < STRATEGY_COUNT; id++) {
        const char *name = strategy_list[id].name;
        cr_assert(strstr(log, label_of("memstrat plan: left out %s: ", name).text) ||
                      strstr(log, label_of("memstrat plan: tried %s: ", name).text) ||
                      strstr(log, label_of("memstrat plan: tried %s ", name).text),
                  "%s is not in: %s", name, log);
    }
    assert_contains(log, "left out cpu: the pipeline has no host function");
    assert_contains(log, "guessed zero-copy: a small job");
    assert_contains(log, label_of("chose %s: it was the fastest", choice_label(&chosen).text).text);
    assert_contains(log, label_of("chose %s: the saved", choice_label(&chosen).text).text);
    assert_contains(log, "chose explicit: it has no other tuning");
    assert_contains(log, "chose explicit: so few runs");
    const char *time = strstr(log, "tried zero-copy: ");
    int length = 0;
    cr_assert_not_null(time);
    sscanf(time, "tried zero-copy: %*[0-9].%*[0-9] us (SIMULATED)%n", &length);
    cr_assert_gt(length, 0, "%s", time);
}

// A strategy whose times are written down.
typedef struct {
    double seconds[4]; // By the number of chunks, from 1; 0 if it cannot run, below if it fails.
    size_t disturbed;  // The one whose first trial meets a busy machine.
    size_t trials[4];
} Script;

static Script script;

static bool create_scripted(Instance *self, Error *error) {
    double seconds = script.seconds[self->tuning.chunks - 1];
    script.trials[self->tuning.chunks - 1]++;
    return seconds > 0 || FAIL(error, seconds == 0 ? ERROR_UNAVAILABLE : ERROR_FAILED, "made up");
}

static bool execute_scripted(Instance *self, const Execution *execution, Error *error) {
    (void)execution;
    (void)error;
    size_t index = self->tuning.chunks - 1;
    bool busy = script.trials[index] == 1 && script.disturbed == index + 1;
    sim_spend_ns((uint64_t)(script.seconds[index] * (busy ? 1.1e9 : 1e9)));
    return true;
}

static size_t winner_of(Script written, double budget_s) {
    static const Strategy scripted = {STRATEGY_STREAMS, .create = create_scripted,
                                      .execute = execute_scripted};
    script = written;
    Shortlist list = {0};
    for (size_t chunks = 1; chunks <= COUNT_OF(script.seconds); chunks++) {
        list.choices[list.count++] = (Choice){&scripted, {.chunks = chunks}};
    }
    Job job = job_of(1, false);
    Trials trials;
    Choice winner;
    Error error = {0};
    cr_assert(trials_open(&trials, &job, allocate_pageable, NULL, &error));
    bool ok = trials_pick(&trials, &list, budget_s, &winner, &(double){0}, &error);
    trials_close(&trials, &error);
    return ok ? winner.tuning.chunks : 0;
}

Test(planner, trials_pick_the_fastest_and_spend_little_on_the_slow) {
    cr_assert(winner_of((Script){{3, 2, 1, 1.05}}, 1e3) == 3 && script.trials[0] == 1 &&
              script.trials[3] > 1);
    cr_assert_eq(winner_of((Script){{1, 1.04, 0.98, 2}, .disturbed = 3}, 1e3), 3,
                 "one busy moment decides nothing");
    cr_assert_eq(winner_of((Script){{1, 0.999, 1, 1}}, 1e3), 1, "the best guess wins a near tie");
    cr_assert_eq(winner_of((Script){{0, 0, 5, 0}}, 1e3), 3, "those without room drop out");
    cr_assert_eq(winner_of((Script){{1, -1, 1, 1}}, 1e3), 0, "a failure ends the trials");
    cr_assert(winner_of((Script){{9, 1, 1, 1}}, 1) == 1 && script.trials[1] == 0,
              "the budget holds");
}

Test(planner, parts_of_a_line_that_the_strategy_does_not_take_are_logged_and_not_reported) {
    cr_redirect_stderr();
    setenv("MEMSTRAT_LOG", "plan", 1);
    memstrat_plan_options options = {
        sizeof options, 1000,
        .tuning = "memstrat-1 strategy=streams-staged chunks=7 streams=5 slot=4096"};
    memstrat_plan *plan = NULL;
    cr_assert_eq(memstrat_plan_create(&vector_add_pipeline, &options, &plan), MEMSTRAT_SUCCESS);
    const char *line = memstrat_plan_tuning(plan);
    cr_assert(strstr(line, " slot=") && !strstr(line, "chunks=") && !strstr(line, "streams="));
    memstrat_plan_destroy(plan);
    const char *log = standard_error();
    assert_contains(log, "ignored the line's chunks=, which streams-staged does not take");
    assert_contains(log, "ignored the line's streams=");
    cr_assert_null(strstr(log, "line's slot="));
}
