// Matches the results of two records and judges each pair.
#pragma once

#include "base/error.h"
#include "record/record.h"

typedef enum {
    CHANGE_SAME,
    CHANGE_FASTER,
    CHANGE_SLOWER,
    CHANGE_UNCLEAR,
    CHANGE_BROKEN, // Verified in the first record; wrong or failed in the second.
    ONLY_IN_FIRST,
    ONLY_IN_SECOND,
    CHANGE_COUNT,
} Change;

extern const char *const change_names[CHANGE_COUNT];

typedef struct {
    const Case *one;
    const char *strategy;
    const Result *first; // Either is NULL for a result without a partner.
    const Result *second;
    Change change;
    bool regression;
} Pairing;

typedef struct {
    const Record *first;
    const Record *second;
    double threshold;
    Pairing *pairings;
    size_t count;
    size_t by_change[CHANGE_COUNT];
    size_t regressions;
} Comparison;

// A regression is a broken result, or one whose interval lies more than `threshold` above its
// partner's. With a NaN threshold there are none. Free the comparison whatever is returned.
bool compare_records(const Record *first, const Record *second, double threshold,
                     Comparison *comparison, Error *error);
size_t comparison_matches(const Comparison *comparison);
void comparison_free(Comparison *comparison);
