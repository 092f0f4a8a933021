// The audit of reductions. The partial results of ranges must join to that of the whole, but a sum
// of floats only as closely as rounding allows.
#pragma once

#include "verify/findings.h"
#include "verify/testbed.h"

enum { MAX_SPOTS = 16 };

// Elements at which to cut the arrays, in rising order.
typedef struct {
    size_t at[MAX_SPOTS];
    size_t count;
} Spots;

// Partial results that have been joined. Without reductions, it holds nothing.
typedef struct {
    const Job *job;
    OwnedArrays joined;
    Buffer magnitudes[MAX_ARRAYS]; // For each float, a double: the sum of those of its partials.
} Total;

// After a failure too, call total_close.
bool total_open(Total *total, const Job *job, Error *error);
void total_close(Total *total, Error *error);
void total_add(Total *total, const Arrays *partial);

// Between two results of the reductions, for the `elements` that were added to the total. Rounding
// excuses up to `most_share` of the magnitudes.
Mismatch total_mismatch(const Total *total, const Arrays *got, const Arrays *expected,
                        size_t elements, double most_share);

// Launches single elements and short runs of them, where rounding can hide nothing. It uses up
// `other`, and makes about `launches` at most.
bool audit_partials(Testbed *bed, const Spots *spots, size_t launches, Finding *finding,
                    Error *error);
