#include "results/comparison.h"
#include "support/made_up.h"

#include <criterion/criterion.h>
#include <math.h>

Test(comparison, marks_each_result) {
    Record a = made_up_record();
    Record b = made_up_record();
    add_made_up_case(&a, KIB, RESULTS({"cpu", 1}));
    add_made_up_case(&a, MIB,
                     RESULTS({"same", 1, 0, 0.01}, {"faster", 1}, {"a bit slower", 1},
                             {"slower", 1, 0, 0.01}, {"noisy", 1, 0, 0.2}, {"broken", 1},
                             {"skipped", 1}, {"new"}));
    add_made_up_case(&b, GIB, RESULTS({"cpu", 1}));
    Case *changed = add_made_up_case(
        &b, MIB,
        RESULTS({"broken", 1}, {"same", 1.01, 0, 0.01}, {"faster", 0.8}, {"a bit slower", 1.04},
                {"slower", 1.1, 0, 0.01}, {"noisy", 1.3, 0, 0.2}, {"skipped"}, {"new", 1}));
    changed->results[0].status = STATUS_WRONG;
    static const Change due[] = {CHANGE_LOST,    CHANGE_SAME,    CHANGE_FASTER, CHANGE_SLOWER,
                                 CHANGE_SLOWER,  CHANGE_UNCLEAR, CHANGE_WRONG,  CHANGE_LOST,
                                 ONLY_IN_SECOND, ONLY_IN_SECOND};
    Comparison comparison;
    cr_assert(compare_records(&a, &b, (Gate){0.05}, &comparison, &(Error){0}));
    cr_assert_eq(comparison.count, COUNT_OF(due));
    for (size_t i = 0; i < COUNT_OF(due); i++) {
        cr_assert_eq(comparison.pairings[i].change, due[i], "pairing %zu", i);
        cr_assert_eq(comparison.pairings[i].regression, i == 0 || i == 4 || i == 6 || i == 7,
                     "pairing %zu", i);
    }
    comparison_free(&comparison);

    b.simulated = true;
    cr_assert_not(compare_records(&a, &b, (Gate){0.05}, &comparison, &(Error){0}));
    record_free(&a);
    record_free(&b);
}

Test(comparison, recalibrated_work_excuses_nothing) {
    Record records[2];
    for (size_t i = 0; i < 2; i++) {
        records[i] = made_up_record();
        Case *one = add_made_up_case(&records[i], MIB, RESULTS({"streams", i ? 1.1 : 1}));
        one->workload.balanced = true;
        one->workload.work = i ? 1100 : 1000;
    }
    Comparison comparison;
    cr_assert(compare_records(&records[0], &records[1], (Gate){0.05}, &comparison, &(Error){0}));
    cr_assert(comparison.by_change[CHANGE_SLOWER] == 1 && comparison.regressions == 1);
    comparison_free(&comparison);
    record_free(&records[0]);
    record_free(&records[1]);
}

Test(comparison, finds_a_link_that_slowed_with_a_gpu_strategy) {
    const struct {
        const char *strategy;
        double median_s, duplex_s;
        bool found;
    } rows[] = {{"streams", 1.2, 1.15, true},
                {"streams", 1.2, 1.04, false},
                {"streams", 1.2, NAN, false},
                {"streams", 1, 1.15, false},
                {"cpu", 1.2, 1.15, false}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Record a = made_up_record();
        Record b = made_up_record();
        add_made_up_case(&a, MIB, RESULTS({rows[i].strategy, 1}))->link.duplex_s = 1;
        add_made_up_case(&b, MIB, RESULTS({rows[i].strategy, rows[i].median_s}))->link.duplex_s =
            rows[i].duplex_s;
        Comparison comparison;
        cr_assert(compare_records(&a, &b, (Gate){0.05}, &comparison, &(Error){0}));
        cr_assert_eq(comparison_changed_with(&comparison, THE_LINK, CHANGE_SLOWER) != NULL,
                     rows[i].found, "row %zu", i);
        cr_assert_eq(comparison.regressions, rows[i].median_s > 1, "row %zu", i);
        comparison_free(&comparison);
        record_free(&a);
        record_free(&b);
    }
}

Test(comparison, a_threshold_under_the_tie_margin_narrows_the_marks) {
    Record records[2];
    for (size_t i = 0; i < 2; i++) {
        records[i] = made_up_record();
        add_made_up_case(&records[i], MIB, RESULTS({"streams", i ? 1.02 : 1}));
    }
    for (size_t narrow = 0; narrow < 2; narrow++) {
        Comparison comparison;
        cr_assert(compare_records(&records[0], &records[1], (Gate){narrow ? 0.01 : 0.05},
                                  &comparison, &(Error){0}));
        cr_assert_eq(comparison.pairings[0].change, narrow ? CHANGE_SLOWER : CHANGE_SAME);
        comparison_free(&comparison);
    }
    record_free(&records[0]);
    record_free(&records[1]);
}
