#include "results/stats.h"

#include <math.h>
size_t round_start(size_t round, size_t rounds, size_t count) {
    return round * count / rounds;
}

// The most samples that can be dropped from each end while the chance that the median lies beyond
// that end, a binomial tail, stays within 2.5%. Logarithms keep 2^-count from underflowing.
static size_t samples_to_trim(size_t count) {
    double log_term = -(double)count * log(2);
    double tail = exp(log_term);
    for (size_t trimmed = 0;; trimmed++) {
        log_term += log((double)(count - trimmed) / (double)(trimmed + 1));
        tail += exp(log_term);
        if (tail > 0.025) {
            return trimmed;
        }
    }
}

Estimate estimate_of(double *samples, size_t count, size_t rounds) {
    Estimate estimate = {NAN, NAN, NAN};
    if (count == 0) {
        return estimate;
    }
    for (size_t round = 0; rounds > 1 && rounds <= count && round < rounds; round++) {
        size_t start = round_start(round, rounds, count);
        double median = median_of(samples + start, round_start(round + 1, rounds, count) - start);
        estimate.low = fmin(estimate.low, median);
        estimate.high = fmax(estimate.high, median);
    }
    size_t trimmed = samples_to_trim(count);
    estimate.median = median_of(samples, count);
    estimate.low = fmin(estimate.low, samples[trimmed]);
    estimate.high = fmax(estimate.high, samples[count - 1 - trimmed]);
    return estimate;
}

double estimate_spread(Estimate estimate) {
    return (estimate.high - estimate.low) / 2 / estimate.median;
}
