// Makes each runtime call of a full run fail in turn.
#include "record/metrics.h"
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
    cr_assert_eq(status, record->case_count ? MEMSTRAT_EXIT_FAILED : MEMSTRAT_EXIT_NO_GPU,
                 "the failure of %s gave %d", counters.failed_call, status);
    // After a sticky error every thread's next call fails too, and any of them may be the one
    // named.
    assert_contains(error->text, sticky ? " failed: " : counters.failed_call);
    assert_contains(error->text, sticky ? "cudaErrorIllegalAddress" : "cudaErrorUnknown");
    cr_assert_eq(tally.by_status[STATUS_WRONG], 0);
    if (tally.first_bad && !sticky) {
        assert_contains(error->text, tally.first_bad->strategy);
    }
    if (record->case_count > 0 && sticky) {
        cr_assert(record->partial);
    } else if (record->case_count > 0 && !record->cases[0].workload.balanced) {
        cr_assert_eq(tally.by_status[STATUS_FAILED] + (tally.limits_error != NULL), 1, "%s",
                     strategy);
        cr_assert_eq(tally.by_status[STATUS_SKIPPED], 0, "the others must still run");
    }
}

static void fail_each_call(Request request, const char *strategies, int code) {
    choose(&request, strategies);
    sim_configure((SimConfig){0});
    Record record = must_measure(&request); // Also starts OpenMP's threads.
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
    Request request = quick_request(&vector_add_pipeline, 70000);
    set_plan(&request, (Plan){PER_ENGINE, EQUAL_SIZES, 5, 3, 32 * KIB});
    request.trace = true;
    return request;
}

Test(failing_calls, in_each_strategy_while_another_still_runs) {
    for (size_t i = 0; i < STRATEGY_COUNT; i++) {
        if (MEMSTRAT_MANAGED || !(strategy_catalogue[i].traits & MIGRATES)) {
            fail_each_call(traced_request(),
                           label_of("%s,zero-copy", strategy_catalogue[i].name).text, 0);
        }
    }
}

Test(failing_calls, with_a_sticky_error) {
    fail_each_call(traced_request(), "explicit,managed,streams,streams-staged",
                   cudaErrorIllegalAddress);
}

Test(failing_calls, while_tuning) {
    Request request = quick_request(&vector_add_pipeline, 64);
    request.axes[AXIS_CHUNKS] = list_of_one(2);
    fail_each_call(request, "streams,cpu", 0);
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

    request.axes[AXIS_ELEMENTS] = (List){{2000, 1000, 3000}, 3};
    sim_configure(
        (SimConfig){.fail_call = 2 * calls_in_one_case - 12, .fail_code = cudaErrorIllegalAddress});
    Error error = {0};
    cr_assert_not(measure(&request, &record, &error));
    cr_assert(record.partial && record.case_count == 2);
    const Result *last = record.cases[1].results;
    cr_assert(last[0].status == STATUS_OK && last[0].sample_count == 2);
    cr_assert(last[1].status == STATUS_FAILED && last[2].status == STATUS_SKIPPED);
    assert_contains(error.text, "context was lost in zero-copy");
    record_free(&record);
}
