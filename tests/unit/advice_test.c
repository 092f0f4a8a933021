#include "base/format.h"
#include "report/advice_words.h"
#include "results/summary.h"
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
    text_free(&words);
    cr_assert(record_summarise(&record));
    advise(&record, &advice);
    Page page = {.kind = TERMINAL_PAGE, .columns = SIZE_MAX};
    put_advice(&page, &record, &advice);
    words = page.out;
    const Contender *winner = advice.overall.ranking.winner;
    return winner ? winner->result->strategy : "";
}

Test(advice, every_strategy_can_win) {
    for (size_t winner = 0; winner < STRATEGY_COUNT; winner++) {
        MadeUp results[STRATEGY_COUNT + 1] = {0};
        for (size_t i = 0; i < STRATEGY_COUNT; i++) {
            results[i] = (MadeUp){strategy_list[i].name, i == winner ? 2e-3 : 3e-3, 0, 0.01};
        }
        record.case_count = 0;
        add_made_up_case(&record, MIB, results);
        cr_assert_str_eq(ask(MIB, 10), strategy_list[winner].name);
        cr_assert_eq(strstr(words.data, label_of("Use %s ", strategy_list[winner].name).text),
                     words.data);
        assert_contains(words.data, is_memory_strategy(strategy_list[winner].name)
                                        ? "takes 1.50x as long"
                                        : "With the GPU alone");
        assert_contains(words.data, label_of("options.tuning = \"memstrat-1 strategy=%s ",
                                             strategy_list[winner].name)
                                        .text);
        assert_contains(words.data, "memstrat code --strategy ");
        assert_lacks(words.data, "does not cover");
    }
}

Test(advice, on_an_integrated_gpu_not_copying_wins) {
    record.device.integrated = true;
    add_made_up_case(&record, MIB,
                     RESULTS({"explicit", 3e-3, 0.01}, {"streams", 2e-3, 0.2}, {"managed"},
                             {"managed-on-demand", 0.41e-3, 0.01}, {"zero-copy", 0.3e-3, 0.02},
                             {"cpu", 0.9e-3, 0.01}));
    cr_assert_str_eq(ask(MIB, 1000), "zero-copy");
    assert_contains(words.data, "next best is managed-on-demand");
    assert_contains(words.data, "does not cover managed: a made-up reason");
    assert_lacks(words.data, "PCIe");

    // As on a Jetson, where the host reads pinned memory past its caches.
    for (size_t i = 0; i < record.cases[0].result_count; i++) {
        record.cases[0].results[i].host_write_s = 0.1e-3;
        record.cases[0].results[i].host_read_s = i == 1 || i == 4 ? 0.6e-3 : 0.1e-3;
    }
    cr_assert_str_eq(ask(MIB, 1000), "managed-on-demand");
    assert_contains(words.data, "includes 200 us a run for the host");
}

// The host's times are from an H200, where all memory costs it the same.
Test(advice, noise_in_what_the_host_pays_decides_nothing) {
    static const double host_s[] = {2.29e-3, 3.97e-3, 3.15e-3, 1.69e-3, 1.66e-3};
    add_made_up_case(&record, MIB,
                     RESULTS({"explicit", 5.5e-3}, {"explicit-pinned", 1.4e-3}, {"streams", 0.9e-3},
                             {"streams-staged", 1.1e-3}, {"zero-copy", 1e-3}));
    for (size_t i = 0; i < COUNT_OF(host_s); i++) {
        record.cases[0].results[i].host_write_s = host_s[i];
        record.cases[0].results[i].host_read_s = 0;
    }
    cr_assert_str_eq(ask(MIB, 1000), "streams");
    assert_lacks(words.data, "for the host");
}

Test(advice, ties_go_to_the_simpler_strategy) {
    add_made_up_case(&record, MIB, RESULTS({"streams", 1e-3}, {"explicit-pinned", 1.029e-3}));
    add_made_up_case(&record, 2 * MIB, RESULTS({"streams", 1e-3}, {"explicit-pinned", 1.031e-3}));
    add_made_up_case(&record, 4 * MIB,
                     RESULTS({"streams", 1e-3, 0, 0.15}, {"explicit-pinned", 1.2e-3, 0, 0.1}));
    cr_assert_str_eq(ask(MIB, 100), "explicit-pinned");
    assert_contains(words.data, "It ties with streams");
    cr_assert_str_eq(ask(2 * MIB, 100), "streams");
    cr_assert_str_eq(ask(4 * MIB, 100), "streams");
    assert_contains(words.data, "too noisy to tell it from explicit-pinned");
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
    one->results[0].tuning = (Tuning){PER_ENGINE, TAPERED_SIZES, .chunks = 12, 3, 512 * KIB};
    cr_assert_str_eq(ask(MIB, 10), "cpu");
    assert_contains(words.data, "With the GPU alone, use streams");
    assert_contains(words.data, "memstrat code --strategy streams --elements 262144 --chunk-sizes "
                                "tapered --chunks 12 --streams 3 --download-piece 512KiB\n");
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
    cr_assert_str_eq(ask(MIB, 10), "streams-staged", "its ring can shrink");
    assert_contains(words.data, "Within 1 KiB it needs smaller chunks");
    assert_contains(words.data, "needs more device memory");
}

Test(advice, pinning_in_place_has_a_break_even_against_staging) {
    Case *one = add_made_up_case(
        &record, MIB, RESULTS({"streams-staged", 0.25, 3}, {"streams-registered", 0.125, 4}));
    one->results[0].tuning_s = 2;
    one->results[1].tuning_s = 1;
    record.situation.malloc_only = true;
    cr_assert_str_eq(ask(MIB, 100), "streams-registered");
    assert_contains(words.data, "against staging (streams-staged) after 16 runs");
}

Test(advice, names_the_true_cause) {
    static const struct {
        MadeUp result;
        double kernel_s, latency_s;
        size_t passes;
        const char *words;
    } cases[] = {
        {{"streams", 1.1e-3},
         0.1e-3,
         20e-6,
         1,
         "1.10x the floor of 1.00 ms (the least that PCIe and the kernel allow): the limit is "
         "PCIe bandwidth"},
        {{"streams", 2e-3}, 1.9e-3, 20e-6, 1, "the limit is the kernel"},
        {{"streams", 3e-3}, 0.1e-3, 1.8e-3, 1, "the fixed cost of starting work"},
        {{"zero-copy", 8.9e-3}, 0.1e-3, 20e-6, 8, "reads the data over PCIe again"},
        {{"explicit-pinned", 1.6e-3}, 0.1e-3, 20e-6, 1, "wait for each other"},
        {{"explicit", 9e-3}, 0.1e-3, 20e-6, 1, "the host has to copy"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        record.case_count = record.situation.workload.elements = 0;
        Case *one = add_made_up_case(&record, MIB, RESULTS(cases[i].result));
        one->link.kernel_s = cases[i].kernel_s;
        one->link.latency_s = cases[i].latency_s;
        one->workload.passes = cases[i].passes;
        ask(MIB, 1);
        assert_contains(words.data, cases[i].words);
    }
}

Test(advice, interpolates_but_never_extrapolates) {
    add_made_up_case(&record, MIB, RESULTS({"streams", 1e-3, 0.1}, {"cpu", 1e-9}));
    add_made_up_case(&record, 5 * MIB, RESULTS({"streams", 5e-3, 0.5}, {"cpu"}));
    cr_assert_str_eq(ask(2 * MIB, 1), "streams");
    assert_contains(words.data, "200 ms to set up, and 2.00 ms for each run");
    assert_contains(words.data, "interpolated between the measured 1 MiB and 5 MiB");
    cr_assert_str_eq(ask(6 * MIB, 1), "");
    assert_contains(words.data, "outside the record's range, 1 MiB to 5 MiB");
    cr_assert_str_eq(ask(KIB, 1), "");
    record.situation.workload.passes = 2;
    cr_assert_str_eq(ask(MIB, 1), "");
    assert_contains(words.data, "no case like 1 MiB, 2 passes");
}

Test(advice, a_wrong_or_simulated_result_is_never_advised) {
    Case *one = add_made_up_case(&record, MIB, RESULTS({"streams", 1e-3}, {"explicit", 9e-3}));
    one->results[0].status = STATUS_WRONG;
    cr_assert_str_eq(ask(MIB, 1), "explicit");
    record.simulated = true;
    cr_assert_str_eq(ask(MIB, 1), "");
    assert_contains(words.data, "SIMULATED");
}
