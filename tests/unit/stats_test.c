#include "results/stats.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <math.h>

// The ranks are those of published tables for the median.
Test(stats, the_interval_lies_between_the_known_ranks) {
    static const size_t known[][3] = {{6, 1, 6}, {9, 2, 8}, {20, 6, 15}, {100, 40, 61}, {3, 1, 3}};
    for (size_t k = 0; k < COUNT_OF(known); k++) {
        double samples[100];
        size_t count = known[k][0];
        for (size_t i = 0; i < count; i++) {
            samples[i] = (double)(count - i);
        }
        Estimate estimate = estimate_of(samples, count, 1);
        cr_assert(estimate.low == (double)known[k][1] && estimate.high == (double)known[k][2] &&
                      estimate.median == (double)(count + 1) / 2,
                  "%zu samples", count);
    }
}

Test(stats, the_interval_covers_the_true_median_as_often_as_it_claims) {
    static const size_t counts[] = {6, 9, 17, 30, 90, 1500};
    enum { TRIALS = 3000 };
    Random random = {7};
    for (size_t c = 0; c < 2 * COUNT_OF(counts); c++) {
        size_t count = counts[c / 2];
        size_t rounds = c % 2 ? 3 : 1;
        int covered = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            double samples[1500];
            for (size_t i = 0; i < count; i++) {
                samples[i] = 1 / random_fraction(&random); // A long tail, and a median of 2.
            }
            Estimate estimate = estimate_of(samples, count, rounds);
            covered += estimate.low <= 2 && 2 <= estimate.high;
        }
        // Three standard errors below 95%; and an interval that always covers is too wide.
        cr_assert(covered > 0.938 * TRIALS && covered < 0.995 * TRIALS,
                  "%zu samples in %zu rounds: %d", count, rounds, covered);
    }
}

Test(stats, a_round_that_disagrees_widens_the_interval_but_leaves_the_median) {
    double samples[90];
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        samples[i] = i < 30 ? 2 : 1;
    }
    Estimate estimate = estimate_of(samples, COUNT_OF(samples), 3);
    cr_assert(estimate.median == 1 && estimate.low == 1 && estimate.high == 2);
}
