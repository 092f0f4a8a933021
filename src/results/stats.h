// The median of a set of times, and how well it is known.
#pragma once

#include "base/median.h"
#include "results/record.h"

// With fewer samples, not even their whole range covers the median 95% of the time.
enum { SAMPLES_FOR_INTERVAL = 6 };

// The first sample of a round, when `count` samples are spread evenly over `rounds`.
size_t round_start(size_t round, size_t rounds, size_t count);

// The interval is the distribution-free one between two order statistics, widened to take in the
// median of each round, because runs that share a set-up are not independent. Sorts `samples`.
Estimate estimate_of(double *samples, size_t count, size_t rounds);

// Half the interval, as a share of the median.
double estimate_spread(Estimate estimate);
