// What sweeps, advice and `code` make of results that were wrong, failed or are missing.
#include "base/format.h"
#include "results/summary.h"
#include "support/made_up.h"
#include "support/shell.h"

TestSuite(bad_results, .init = enter_scratch_folder, .fini = leave_scratch_folder);

// In place of a time.
enum { SKIPPED = 0, WRONG = -1, FAILED = -2 };

typedef struct {
    double explicit, streams, cpu;
} Times;

static Record record_of(const Times *rows, size_t count) {
    Record record = made_up_record();
    for (size_t c = 0; c < count; c++) {
        const MadeUp results[] = {{"explicit", rows[c].explicit},
                                  {"streams", rows[c].streams},
                                  {"cpu", rows[c].cpu},
                                  {0}};
        Case *one = add_made_up_case(&record, MIB << c, results);
        for (size_t r = 0; r < one->result_count; r++) {
            if (results[r].median_s < 0) {
                one->results[r] = result_unmeasured(
                    results[r].strategy,
                    results[r].median_s == WRONG ? STATUS_WRONG : STATUS_FAILED, "planted");
            }
        }
    }
    return record;
}

static void save(Record record) {
    cr_assert(record_summarise(&record));
    save_record(&record, "r.json");
    record_free(&record);
}

// A case for each row, at 1 MiB, 2 MiB, 4 MiB and so on.
#define RECORD(...)                                                                                \
    record_of((const Times[]){__VA_ARGS__}, sizeof(const Times[]){__VA_ARGS__} / sizeof(Times))

static const char *report_of(Record record) {
    save(record);
    return shell(0, "memstrat report r.json --markdown - --html r.html").out;
}

Test(bad_results, a_sweep_marks_them_in_their_cells) {
    const char *report =
        report_of(RECORD({WRONG, 1, SKIPPED}, {WRONG, FAILED, 2}, {WRONG, FAILED, FAILED}));
    assert_contains(report, "| 2 MiB | **WRONG** | **FAILED** |");
    assert_contains(report, "| 4 MiB | none (WRONG) |");
    assert_lacks(report, "none ran");
    assert_contains(file_text("r.html"), ">WRONG</text>");
    assert_contains(report_of(RECORD({1, 2, 3}, {FAILED})), "| 2 MiB | none (FAILED) |");
    assert_contains(report_of(RECORD({1, 2, 3}, {SKIPPED})), "| 2 MiB | none ran |");
}

Test(bad_results, a_missing_result_makes_no_crossover) {
    for (int missing = FAILED; missing <= SKIPPED; missing++) {
        const char *reports[] = {
            report_of(RECORD({2, 1}, {2, missing}, {2, 1})),
            report_of(RECORD({2, missing}, {2, 1})),
            report_of(RECORD({2, 1}, {missing, missing}, {2, 1})),
        };
        for (size_t i = 0; i < COUNT_OF(reports); i++) {
            assert_lacks(reports[i], "| between");
            assert_contains(reports[i], "unknown: a result is missing");
        }
    }
}

Test(bad_results, a_true_crossover_spans_the_missing_results) {
    const Times gaps[] = {{WRONG, WRONG}, {2, FAILED}, {FAILED, 2}};
    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        const char *report = report_of(RECORD({2, 1}, gaps[i], {2, 3}));
        assert_contains(report, "| between 1 MiB and 4 MiB |");
        cr_assert_eq(occurrences(report, "| between"), 1);
    }
}

#define ADVISE "memstrat advise --from r.json --json a.json "

Test(bad_results, advice_warns_of_them_in_the_case_that_it_rests_on) {
    save(RECORD({2, SKIPPED, 3}, {2, WRONG, 3}, {FAILED, FAILED, 3}));
    static const char *const sizes[] = {"2M", "1536K"};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const char *advice = shell(0, ADVISE "--size %s", sizes[i]).out;
        assert_contains(advice, "Warning: streams gave a wrong result at 2 MiB, so the advice");
        assert_lacks(advice, "does not cover streams:");
        assert_lacks(advice, "no GPU strategy is left");
        cr_assert_str_eq(text_at("a.json", "advice.bad_here.0.strategy"), "streams");
    }
    const char *advice = shell(0, ADVISE "--size 4M").out;
    assert_contains(advice, "Warning: explicit failed at 4 MiB");
    assert_contains(advice, "Warning: no GPU strategy is left to compare cpu with");
}

Test(bad_results, advice_never_names_a_strategy_that_was_wrong_in_another_case) {
    save(RECORD({2, 1}, {2, WRONG}));
    assert_contains(shell(0, ADVISE "--size 1M").out, "so the advice leaves it out");
    cr_assert_str_eq(text_at("a.json", "advice.strategy"), "explicit");
    save(RECORD({2, 1}, {2, FAILED}));
    assert_contains(shell(0, ADVISE "--size 1M").out, "Warning: streams failed at 2 MiB");
    cr_assert_str_eq(text_at("a.json", "advice.strategy"), "streams");
}

Test(bad_results, a_wrong_result_outranks_a_failure_before_or_after_it) {
    save(RECORD({2, FAILED}, {2, WRONG}, {2, WRONG}, {2, FAILED}, {2, 1}));
    assert_contains(
        shell(0, ADVISE "--size 16M").out,
        "streams gave a wrong result at 2 MiB, and was wrong or failed in 3 other cases");
}

#define CODE "memstrat code --from r.json "

Test(bad_results, code_gives_the_cause_of_a_missing_tuning) {
    static const char *const rows[][2] = {
        {"--size 1M --strategy streams", "streams gave a wrong result at 1 MiB: planted"},
        {"--size 2M --strategy streams", "streams failed at 2 MiB: planted"},
        {"--size 2M", "streams failed at 2 MiB: planted"},
        {"--size 4M --strategy streams", "streams gave a wrong result at 1 MiB"},
        {"--size 4M --strategy explicit", "explicit was skipped: a made-up reason"},
        {"--size 1M --strategy managed", "it was not measured there"},
        {"--size 1M --passes 2", "it has no such case"},
    };
    save(RECORD({2, WRONG, 3}, {SKIPPED, FAILED, 3}, {SKIPPED, SKIPPED, 3}));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *complaint = shell(2, CODE "%s", rows[i][0]).err;
        assert_contains(complaint, rows[i][1]);
        assert_lacks(complaint, "choose another");
    }
    assert_contains(shell(2, CODE "--size 1G").err,
                    "choose another with --size, from 1 MiB to 4 MiB");
}

Test(bad_results, code_says_what_it_chose_and_what_it_could_not) {
    save(RECORD({2, WRONG}));
    const char *note = shell(0, CODE).err;
    assert_contains(note,
                    "chose explicit, which advise picks on the GPU for 1000 runs with set-up");
    assert_contains(note, "streams gave a wrong result");
    cr_assert_str_empty(shell(0, CODE "--strategy explicit").err);
}

Test(bad_results, code_warns_of_a_workload_that_its_program_does_not_have) {
    static const char *const options[][2] = {{"--work", "9"}, {"--passes", "2"}, {"--touch", "5%"}};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        assert_contains(
            shell(0, "memstrat code --strategy streams %s %s", options[i][0], options[i][1]).err,
            label_of("warning: %s only picks a case", options[i][0]).text);
    }
    Record record = RECORD({2, 1});
    record.pipeline = "blur";
    save(record);
    assert_contains(shell(0, CODE).err,
                    "measured for blur, but the program computes a plain vector add");
    record = RECORD({2, 1});
    record.cases->workload.passes = 4;
    save(record);
    assert_contains(shell(0, CODE "--passes 4").err, "measured for vector add, 4 passes, but");
}

Test(bad_results, code_prints_no_program_that_refuses_its_own_length) {
    const char *program = shell(0, "memstrat code --strategy explicit --elements $((1 << 38))").out;
    assert_contains(program, "DEFAULT_LENGTH = 274877906944;");
    assert_contains(program, "n > (size_t{1} << 38)");
    Printed run = shell(2, "memstrat code --strategy explicit --elements $(((1 << 38) + 1))");
    assert_contains(run.err, "at most 274877906944 elements");
    cr_assert_str_empty(run.out);
}
