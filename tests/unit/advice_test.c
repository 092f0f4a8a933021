#include "record/advice.h"
#include "support/made_up.h"
#include "support/text_checks.h"

// Each test is a process of its own.
static Record record;
static Advice advice;
static Text words;

static void start(void) {
    record = made_up_record();
}

static void finish(void) {
    record_free(&record);
    text_free(&words);
}

TestSuite(advice, .init = start, .fini = finish);

// Returns the advised strategy, or "" for none.
static const char *ask(size_t size, size_t runs) {
    Workload *workload = &record.situation.workload;
    *workload = workload->elements ? *workload : record.cases[0].workload;
    workload->elements = size / 4;
    record.situation.runs = runs;
    text_clear(&words);
    advise(&record, &advice);
    advice_in_words(&record, &advice, &words);
    const Contender *winner = advice.overall.ranking.winner;
    return winner ? winner->result->strategy : "";
}

Test(advice, every_strategy_can_win) {
    for (size_t winner = 0; winner < STRATEGY_COUNT; winner++) {
        MadeUp results[STRATEGY_COUNT + 1] = {0};
        for (size_t i = 0; i < STRATEGY_COUNT; i++) {
            results[i] = (MadeUp){strategy_catalogue[i].name, i == winner ? 2e-3 : 3e-3, 0, 0.01};
        }
        record.case_count = 0;
        add_made_up_case(&record, MIB, results);
        cr_assert_str_eq(ask(MIB, 10), strategy_catalogue[winner].name);
        assert_contains(words.data, "1.50x as fast as the runner-up");
        assert_contains(words.data, strategy_catalogue[winner].source);
        assert_lacks(words.data, "not covered");
    }
}

Test(advice, on_an_integrated_gpu_not_copying_wins) {
    record.device.integrated = true;
    add_made_up_case(&record, MIB,
                     RESULTS({"explicit", 3e-3, 0.01}, {"streams", 2e-3, 0.2}, {"managed"},
                             {"managed-on-demand", 0.41e-3, 0.01}, {"zero-copy", 0.3e-3, 0.02},
                             {"cpu", 0.9e-3, 0.01}));
    cr_assert_str_eq(ask(MIB, 1000), "zero-copy");
    assert_contains(words.data, "runner-up, managed-on-demand");
    assert_contains(words.data,
                    "not covered by the advice: explicit-pinned, streams-staged (not in");
    assert_contains(words.data, "managed (a made-up reason)");
}

Test(advice, ties_go_to_the_simpler_strategy) {
    add_made_up_case(&record, MIB, RESULTS({"streams", 1e-3}, {"explicit-pinned", 1.029e-3}));
    add_made_up_case(&record, 2 * MIB, RESULTS({"streams", 1e-3}, {"explicit-pinned", 1.031e-3}));
    add_made_up_case(&record, 4 * MIB,
                     RESULTS({"streams", 1e-3, 0, 0.15}, {"explicit-pinned", 1.2e-3, 0, 0.1}));
    cr_assert_str_eq(ask(MIB, 100), "explicit-pinned");
    assert_contains(words.data, "a tie with the runner-up, streams");
    cr_assert_str_eq(ask(2 * MIB, 100), "streams");
    cr_assert_str_eq(ask(4 * MIB, 100), "explicit-pinned");
}

Test(advice, set_up_counts_and_pays_off) {
    add_made_up_case(&record, MIB, RESULTS({"streams", 0.125, 13.5}, {"explicit", 0.625, 1}));
    cr_assert_str_eq(ask(MIB, 5), "explicit");
    assert_contains(words.data,
                    "faster with streams (125 ms), but its set-up pays off only after 25 runs");
    cr_assert_str_eq(ask(MIB, 100), "streams");
    assert_contains(words.data, "pays off against explicit after 25 runs");
    assert_contains(words.data, "26.0 s in all");
}

Test(advice, the_cpu_is_named_first_and_then_the_best_gpu_strategy) {
    Case *one = add_made_up_case(&record, MIB,
                                 RESULTS({"streams", 2e-3}, {"explicit", 9e-3}, {"cpu", 1e-3}));
    one->results[0].plan = (Plan){PER_ENGINE, TAPERED_SIZES, 12, 3, 512 * KIB};
    cr_assert_str_eq(ask(MIB, 10), "cpu");
    cr_assert_eq(strstr(words.data, "The CPU wins"), words.data);
    assert_contains(words.data, "best GPU strategy is streams (--schedule per-engine --chunk-sizes "
                                "tapered --chunks 12 --streams 3 --download-piece 512KiB)");
}

Test(advice, respects_malloc_data_and_device_memory) {
    Case *one = add_made_up_case(
        &record, MIB,
        RESULTS({"explicit-pinned", 1e-3}, {"explicit", 2e-3, 5}, {"streams-staged", 3e-3, 1}));
    one->results[1].first_touch_s = 4.5;
    one->results[2].device_bytes = MIB;
    record.situation.malloc_only = true;
    cr_assert_str_eq(ask(MIB, 10), "explicit", "existing buffers have had their first touch");
    record.situation.device_memory = 2 * MIB;
    cr_assert_str_eq(ask(MIB, 10), "streams-staged");
    record.situation.device_memory = KIB;
    cr_assert_str_eq(ask(MIB, 10), "");
    assert_contains(words.data, "needs more device memory");
}

Test(advice, names_the_limit) {
    Case *one = add_made_up_case(&record, MIB, RESULTS({"streams", 2e-3}));
    ask(MIB, 1);
    assert_contains(words.data, "The limit is the link");
    one->limits.kernel_s = 1.9e-3;
    ask(MIB, 1);
    assert_contains(words.data, "The limit is the kernel");
    one->limits.latency_s = 1.8e-3;
    ask(MIB, 1);
    assert_contains(words.data, "The limit is the launch latency");
}

Test(advice, interpolates_but_never_extrapolates) {
    add_made_up_case(&record, MIB, RESULTS({"streams", 1e-3}, {"cpu", 1e-9}));
    add_made_up_case(&record, 5 * MIB, RESULTS({"streams", 5e-3}, {"cpu"}));
    cr_assert_str_eq(ask(2 * MIB, 1), "streams");
    assert_contains(words.data, "2.00 ms a run");
    assert_contains(words.data, "interpolated between the measured 1 MiB and 5 MiB");
    cr_assert_str_eq(ask(6 * MIB, 1), "");
    assert_contains(words.data, "outside the record's range, 1 MiB to 5 MiB");
    cr_assert_str_eq(ask(KIB, 1), "");
    record.situation.workload.passes = 2;
    cr_assert_str_eq(ask(MIB, 1), "");
    assert_contains(words.data, "no case has that work, passes and touch");
}

Test(advice, a_wrong_or_simulated_result_is_never_advised) {
    Case *one = add_made_up_case(&record, MIB, RESULTS({"streams", 1e-3}, {"explicit", 9e-3}));
    one->results[0].status = STATUS_WRONG;
    cr_assert_str_eq(ask(MIB, 1), "explicit");
    record.simulated = true;
    cr_assert_str_eq(ask(MIB, 1), "");
    assert_contains(words.data, "SIMULATED");
}
