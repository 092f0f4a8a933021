// Makes each runtime call of a full run fail in turn.
#include "results/metrics.h"
#include "sim/sim.h"
#include "support/measuring.h"
#include "support/text_checks.h"

#include <dirent.h>

static size_t thread_count(void) {
    DIR *tasks = opendir("/proc/self/task");
    size_t count = 0;
    while (tasks && readdir(tasks)) {
        count++;
    }
    cr_assert(tasks && closedir(tasks) == 0);
    return count;
}

static void check_outcome(const Record *record, Error *error, const char *strategy, bool sticky) {
    SimCounters counters = sim_counters();
    Tally tally = record_tally(record);
    memstrat_exit status = measure_outcome(record, error);
    cr_assert(counters.live_objects + counters.queued + counters.violations == 0, "after %s: %s",
              counters.failed_call, counters.first_violation);
    if (status == MEMSTRAT_EXIT_OK) { // Only recording a graph is done without.
        cr_assert(strstr(counters.failed_call, "Capture") || strstr(counters.failed_call, "Graph"),
                  "%s went unnoticed", counters.failed_call);
        return;
    }
    cr_assert_eq(status, record->case_count ? MEMSTRAT_EXIT_FAILED : MEMSTRAT_EXIT_NO_GPU,
                 "the failure of %s gave %d", counters.failed_call, status);
    // After a sticky error every thread's next call fails too, and any of them may be the one
    // named.
    if (!sticky) {
        assert_contains(error->text, counters.failed_call);
    }
    assert_contains(error->text, sticky ? "cudaErrorIllegalAddress" : "cudaErrorUnknown");
    cr_assert_eq(tally.by_status[STATUS_WRONG], 0);
    if (tally.first_bad && !sticky) {
        assert_contains(error->text, tally.first_bad->strategy);
    }
    if (record->case_count > 0 && sticky) {
        cr_assert(record->partial);
    } else if (record->case_count > 0 && !record->cases[0].workload.balanced) {
        cr_assert_eq(tally.by_status[STATUS_FAILED] + (tally.link_error != NULL), 1, "%s",
                     strategy);
        cr_assert_eq(tally.by_status[STATUS_SKIPPED], 0, "the others must still run");
    }
}

static void fail_each_call(Request request, const char *strategies, int code) {
    choose(&request, strategies);
    sim_configure((SimConfig){0});
    Record record = must_measure(&request); // Also starts the workers.
    record_free(&record);
    size_t threads = thread_count();
    for (size_t call = 1;; call++) {
        sim_configure((SimConfig){.fail_call = call, .fail_code = code, .seed = call});
        Error error = {0};
        measure(&request, &record, &error);
        bool hit = sim_counters().failed_call != NULL;
        if (hit) {
            check_outcome(&record, &error, strategies, code == cudaErrorIllegalAddress);
        }
        record_free(&record);
        if (!hit) {
            cr_assert(call > 50 && error.kind == ERROR_NONE);
            break;
        }
    }
    cr_assert_eq(thread_count(), threads);
}

// Large enough for several staged chunks, and so for several threads.
static Request traced_request(void) {
    Request request = quick_request(&vector_add_pipeline, 12000);
    request.sampling.repeats = 1;
    set_tuning(&request, (Tuning){PER_ENGINE, EQUAL_SIZES, BY_ENGINE, GRAPH_OFF, DIRECT_NONE, 5, 3,
                                  8 * KIB, 48 * KIB, 2, WHOLE_SHARE / 2});
    request.trace = true;
    return request;
}

Test(failing_calls, in_each_strategy_while_another_still_runs) {
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        if (i != STRATEGY_SYSTEM && (MEMSTRAT_MANAGED || !strategy_list[i].migrates)) {
            fail_each_call(traced_request(), label_of("%s,zero-copy", strategy_list[i].name).text,
                           0);
        }
    }
}

Test(failing_calls, with_a_sticky_error) {
    fail_each_call(traced_request(), "explicit,managed,streams,streams-staged",
                   cudaErrorIllegalAddress);
}

// A plan either is not made, or fails an execution and is right on the next. True if the call was
// hit.
static bool plan_with_a_failing_call(Guarded *data, memstrat_plan_options options, size_t call) {
    size_t objects = sim_counters().live_objects;
    sim_configure((SimConfig){.device = "hmm", .fail_call = call, .seed = call});
    memstrat_plan *plan = NULL;
    size_t count = data->arrays.count;
    bool made = memstrat_plan_create(&data->pipeline, &options, &plan) == MEMSTRAT_SUCCESS;
    cr_assert(made || (!plan && sim_counters().failed_call), "%s", memstrat_last_error());
    if (made && !guarded_run(data, plan, count)) {
        assert_contains(data->error.text, "cudaErrorUnknown");
        cr_assert_eq(sim_counters().queued, 0, "work was left running after %s",
                     sim_counters().failed_call);
        cr_assert(guarded_run(data, plan, count), "after %s: %s", sim_counters().failed_call,
                  data->error.text);
    }
    memstrat_plan_destroy(plan);
    SimCounters counters = sim_counters();
    cr_assert(counters.live_objects == objects && counters.violations == 0, "%s, after %s",
              options.tuning, counters.failed_call);
    return counters.failed_call != NULL;
}

Test(failing_calls, through_the_plan_api_in_every_strategy_and_route) {
    static const char *const routes[] = {"explicit",
                                         "zero-copy",
                                         "streams schedule=per-engine chunks=6",
                                         "streams schedule=two-way chunks=3 graph=on",
                                         "streams chunks=3 streams=2 graph=on",
                                         "streams-staged slot=9000 threads=2",
                                         "streams-registered chunks=2",
                                         "hybrid",
                                         "managed",
                                         "managed-streams",
                                         "managed-on-demand",
                                         "system"};
    for (size_t i = 0; i < 2 * (MEMSTRAT_MANAGED ? COUNT_OF(routes) : 8); i++) {
        memstrat_pipeline pipeline = i % 2 ? histogram_pipeline() : ragged_pipeline();
        Label line = label_of("memstrat-1 strategy=%s", routes[i / 2]);
        Guarded data;
        sim_configure((SimConfig){.device = "hmm"});
        guarded_open(
            &data, &pipeline, 3000,
            strategy_info(label_of("%.*s", (int)strcspn(routes[i / 2], " "), routes[i / 2]).text)
                ->memory,
            0);
        memstrat_plan_options options = guarded_options(&data, NULL);
        options.tuning = line.text;
        size_t call = 1;
        while (plan_with_a_failing_call(&data, options, call)) {
            call++;
        }
        cr_assert_gt(call, 20);
        sim_configure((SimConfig){0});
        guarded_close(&data);
    }
}

Test(failing_calls, while_tuning) {
    memstrat_pipeline pipeline = saxpy_pipeline;
    Guarded data;
    guarded_open(&data, &pipeline, 64, PINNED_MEMORY, 0);
    memstrat_plan_options options = guarded_options(&data, "auto");
    options.quick = 0;
    size_t call = 1;
    while (plan_with_a_failing_call(&data, options, call)) {
        call += 1 + call / 40;
    }
    cr_assert_gt(call, 200);
    sim_configure((SimConfig){0});
    guarded_close(&data);
}

Test(failing_calls, while_balancing_work_and_registering_memory) {
    Request request = quick_request(&vector_add_pipeline, MIB / 2);
    request.sampling.repeats = 1;
    fail_each_call(request, "zero-copy", 0);
    request.axes[AXIS_ELEMENTS] = list_of_one(5000);
    request.axes[AXIS_WORK] = list_of_one(WORK_BALANCED);
    fail_each_call(request, "zero-copy", 0);
}

Test(failing_calls, a_sticky_error_keeps_what_was_measured_and_stops) {
    Request request = quick_request(&vector_add_pipeline, 1000);
    choose(&request, "explicit,zero-copy,cpu");
    Record record = must_measure(&request);
    size_t calls_in_one_case = sim_counters().calls;
    record_free(&record);

    request.axes[AXIS_ELEMENTS] = (List){{2000, 1000}, 2};
    record = must_measure(&request);
    size_t calls_in_two_cases = sim_counters().calls - calls_in_one_case;
    record_free(&record);

    request.axes[AXIS_ELEMENTS] = (List){{2000, 1000, 3000}, 3};
    sim_configure(
        (SimConfig){.fail_call = calls_in_two_cases - 12, .fail_code = cudaErrorIllegalAddress});
    Error error = {0};
    cr_assert_not(measure(&request, &record, &error));
    cr_assert(record.partial && record.case_count == 2);
    const Result *last = record.cases[1].results;
    cr_assert(last[0].status == STATUS_OK && last[0].sample_count == 2);
    cr_assert(last[1].status == STATUS_FAILED && last[2].status == STATUS_SKIPPED);
    assert_contains(error.text, "context was lost in zero-copy");
    record_free(&record);
}
