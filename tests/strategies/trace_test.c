// Spans must be true. On a GPU this tests CUPTI's records.
#include "results/metrics.h"
#include "results/overlap.h"
#include "support/measuring.h"

#include <stdlib.h>

TestSuite(trace, .init = require_gpu);

static Record traced(const char *strategies, Tuning plan) {
    Request request = quick_request(&vector_add_pipeline, gpu_is_simulated ? 1 << 20 : 1 << 24);
    choose(&request, strategies);
    set_tuning(&request, plan);
    request.axes[AXIS_WORK] = list_of_one(WORK_BALANCED);
    request.trace = true;
    Record record = must_measure(&request);
    const Result *result = &record.cases[0].results[0];
    cr_assert_eq(result->status, STATUS_OK, "%s", result->reason);
    if (result->trace.source == TRACED_EVENTS) {
        cr_assert(may_skip(), "CUPTI is required: %s", result->trace.note);
        cr_skip_test("%s", result->trace.note);
    }
    return record;
}

static Overlap check_trace(const Record *record, const char *strategy) {
    const Trace *trace = &result_named(record, strategy)->trace;
    const Workload *workload = &record->cases[0].workload;
    Overlap overlap;
    cr_assert(overlap_of(trace, &overlap));
    cr_assert_eq(overlap.bytes[UPLOAD], upload_bytes(workload), "%s", strategy);
    cr_assert_eq(overlap.bytes[DOWNLOAD], download_bytes(workload), "%s", strategy);
    return overlap;
}

// With one stream for a lane, its spans cannot run at once; spans that counted waiting would.
static void assert_lanes_fit_the_run(const Trace *trace) {
    double sum_s[LANE_COUNT] = {0};
    for (size_t i = 0; i < trace->span_count; i++) {
        sum_s[trace->spans[i].lane] += trace->spans[i].end_s - trace->spans[i].start_s;
    }
    for (Lane lane = 0; lane < LANE_COUNT; lane++) {
        cr_assert(sum_s[lane] > 0 && sum_s[lane] <= trace->run_s, "%s: %g s in a run of %g s",
                  lane_names[lane], sum_s[lane], trace->run_s);
    }
}

Test(trace, serial_strategies_and_one_stream_show_no_overlap) {
    static const char *const serial[] = {"explicit", "explicit-pinned", "streams"};
    Record record = traced("explicit,explicit-pinned,streams",
                           (Tuning){ROUND_ROBIN, EQUAL_SIZES, .chunks = 8, 1});
    for (size_t i = 0; i < COUNT_OF(serial); i++) {
        Overlap overlap = check_trace(&record, serial[i]);
        cr_assert_eq(overlap.hidden_s, 0, "%s saved %g s", serial[i], overlap.hidden_s);
        assert_lanes_fit_the_run(&result_named(&record, serial[i])->trace);
    }
    record_free(&record);
}

Test(trace, chunks_overlap_and_no_engine_is_busy_for_longer_than_the_run) {
    Record record =
        traced("streams,streams-staged", (Tuning){PER_ENGINE, EQUAL_SIZES, BY_ENGINE,
                                                  .direct = DIRECT_NONE, 16, 3, 64 * KIB});
    cr_assert_gt(check_trace(&record, "streams").kernel_hidden, 0);
    assert_lanes_fit_the_run(&result_named(&record, "streams")->trace);
    check_trace(&record, "streams-staged");
    record_free(&record);
}

Test(trace, each_chunk_is_followed_through_its_lanes_whatever_moves_it) {
    static const Tuning tunings[] = {
        {ROUND_ROBIN, EQUAL_SIZES, .chunks = 6, 3},
        {PER_ENGINE, TAPERED_SIZES, .chunks = 6, 3, 100 * KIB},
        {ROUND_ROBIN, EQUAL_SIZES, BY_KERNEL, .chunks = 6, 2},
        {TWO_WAY, EQUAL_SIZES, .chunks = 6, 1},
    };
    for (size_t t = 0; t < COUNT_OF(tunings); t++) {
        Record record = traced("streams", tunings[t]);
        const Trace *trace = &record.cases[0].results[0].trace;
        size_t count = 0;
        size_t *chunks = chunks_of_spans(&record.cases[0], trace, &count);
        double reached_s[6][LANE_COUNT] = {0};
        cr_assert_eq(count, 6, "tuning %zu", t);
        for (size_t i = 0; i < trace->span_count; i++) {
            const Span *span = &trace->spans[i];
            cr_assert_eq(span->by, t >= 2 && span->lane != KERNEL ? MOVED_BY_KERNEL : MOVER_UNSET);
            cr_assert(span->lane == UPLOAD || (reached_s[chunks[i]][span->lane - 1] > 0 &&
                                               reached_s[chunks[i]][span->lane - 1] < span->end_s),
                      "tuning %zu, span %zu", t, i);
            reached_s[chunks[i]][span->lane] = span->end_s;
        }
        cr_assert_gt(reached_s[5][DOWNLOAD], 0);
        free(chunks);
        record_free(&record);
    }
}
