// Matches the results of two records and judges each pair.
#pragma once

#include "base/error.h"
#include "base/strategies.h"
#include "results/answers.h"
#include "results/record.h"
#include "results/series.h"

typedef enum {
    CHANGE_SAME,
    CHANGE_FASTER,
    CHANGE_SLOWER,
    CHANGE_UNCLEAR,
    CHANGE_TOO_FEW, // Runs, for an interval.
    CHANGE_WRONG,   // In the second record, whatever the first has.
    CHANGE_FAILED,
    CHANGE_LOST, // Verified in the first record; skipped or absent in the second.
    ONLY_IN_SECOND,
    CHANGE_COUNT,
} Change;

extern const char *const change_names[CHANGE_COUNT];

typedef struct {
    const Case *one;
    const char *strategy; // NULL for the measuring of the floor, and for the output.
    const Result *first;  // Either is NULL for a result without a partner.
    const Result *second;
    Change change;
    bool regression;
    const char *reason; // The second record's, if it gives one.
    const Case *other;  // The second record's case, if both have it.
    bool of_output;     // It says that the two cases computed different things.
} Pairing;

typedef struct {
    double threshold;
    bool left_out[STRATEGY_COUNT];
    bool only_known; // Strategies of a later release are left out too.
} Gate;

typedef struct {
    const Record *first;
    const Record *second;
    Gate gate;
    Roster left_out;     // Those of the gate's that a record has a result of,
    Roster left_out_bad; // and those that are wrong or failed in the second.
    Pairing *pairings;
    size_t count;
    size_t by_change[CHANGE_COUNT];
    size_t regressions;
    size_t common_cases;
} Comparison;

// A regression is another output for the same inputs, a result that is wrong, failed or lost, or
// one whose interval lies more than the threshold above its partner's. With a NaN threshold there
// are none. Free the comparison whatever is returned.
bool compare_records(const Record *first, const Record *second, Gate gate, Comparison *comparison,
                     Error *error);
Agreement cases_agree(const Comparison *comparison, const Case *first, const Case *second);
// The results that both records have verified.
size_t comparison_matches(const Comparison *comparison);
typedef enum { THE_LINK, HOST_MEMORY } Resource;
// The share by which the resource got slower along with the result, or faster along with it. It is
// 0 if either did not change by more than noise.
double pairing_drift(const Pairing *pairing, Resource resource);
// Of the results with that change, the one with the largest drift; NULL if none has any.
const Pairing *comparison_changed_with(const Comparison *comparison, Resource resource,
                                       Change change);
void comparison_free(Comparison *comparison);
