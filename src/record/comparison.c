#include "record/comparison.h"

#include "record/describe.h"
#include "record/metrics.h"
#include "record/ranking.h"
#include "record/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const change_names[] = {"same",   "faster",    "slower",   "unclear",
                                    "broken", "only in A", "only in B"};

// `margin` is how far apart the intervals must be.
static Change judge(Estimate before, Estimate after, double margin) {
    if (after.low > before.high * (1 + margin)) {
        return CHANGE_SLOWER;
    }
    if (before.low > after.high * (1 + margin)) {
        return CHANGE_FASTER;
    }
    double apart = fmax(before.median, after.median) / fmin(before.median, after.median) - 1;
    bool tight = fmax(estimate_spread(before), estimate_spread(after)) <= NOISY_SPREAD;
    return tight && apart < TIE_MARGIN ? CHANGE_SAME : CHANGE_UNCLEAR;
}

static void add(Comparison *comparison, Pairing pairing) {
    comparison->pairings[comparison->count++] = pairing;
    comparison->by_change[pairing.change]++;
    comparison->regressions += pairing.regression;
}

static Pairing pair(const Case *a, const Case *b, const Result *before, double threshold) {
    const Result *after = b ? case_result(b, before->strategy) : NULL;
    if (!after || after->status == STATUS_SKIPPED) {
        return (Pairing){a, before->strategy, before, NULL, ONLY_IN_FIRST, false};
    }
    if (result_is_bad(after)) {
        return (Pairing){a, before->strategy, before, after, CHANGE_BROKEN, !isnan(threshold)};
    }
    // Balanced work is calibrated afresh, and the difference in work explains as much in time.
    double works[] = {(double)a->workload.work + 1, (double)b->workload.work + 1};
    double excused = fmax(works[0], works[1]) / fmin(works[0], works[1]) - 1;
    Change change = judge(before->time, after->time, fmin(TIE_MARGIN, threshold) + excused);
    bool beyond = judge(before->time, after->time, threshold + excused) == CHANGE_SLOWER;
    return (Pairing){a, before->strategy, before, after, change, beyond};
}

// Either case may be NULL.
static void pair_results(Comparison *comparison, const Case *a, const Case *b) {
    for (size_t i = 0; a && i < a->result_count; i++) {
        if (a->results[i].status == STATUS_OK) {
            add(comparison, pair(a, b, &a->results[i], comparison->threshold));
        }
    }
    for (size_t i = 0; b && i < b->result_count; i++) {
        const Result *after = &b->results[i];
        if (after->status != STATUS_SKIPPED && !(a && case_measured(a, after->strategy))) {
            add(comparison, (Pairing){b, after->strategy, NULL, after, ONLY_IN_SECOND, false});
        }
    }
}

static void merge(Comparison *comparison, const Case *const *a, const Case *const *b) {
    while (*a || *b) {
        int order = *a && *b ? compare_cases(*a, *b) : (*b != NULL) - (*a != NULL);
        pair_results(comparison, order <= 0 ? *a : NULL, order >= 0 ? *b : NULL);
        a += order <= 0;
        b += order >= 0;
    }
}

static size_t count_results(const Record *record) {
    size_t count = 0;
    for (size_t c = 0; c < record->case_count; c++) {
        count += record->cases[c].result_count;
    }
    return count;
}

bool compare_records(const Record *first, const Record *second, double threshold,
                     Comparison *comparison, Error *error) {
    *comparison = (Comparison){.first = first, .second = second, .threshold = threshold};
    if (first->simulated != second->simulated) {
        return FAIL(error, ERROR_USAGE, "a simulated record cannot be compared with a real one");
    }
    if (strcmp(pipeline_name(first), pipeline_name(second)) != 0) {
        return FAIL(error, ERROR_USAGE, "the records are of different pipelines: %s and %s",
                    pipeline_name(first), pipeline_name(second));
    }
    const Case **a = sort_cases(first);
    const Case **b = sort_cases(second);
    comparison->pairings =
        calloc(count_results(first) + count_results(second) + 1, sizeof(Pairing));
    bool ok = a && b && comparison->pairings;
    if (ok) {
        merge(comparison, a, b);
    }
    free(a);
    free(b);
    return ok || FAIL_NO_MEMORY(error);
}

size_t comparison_matches(const Comparison *comparison) {
    return comparison->count - comparison->by_change[ONLY_IN_FIRST] -
           comparison->by_change[ONLY_IN_SECOND];
}

void comparison_free(Comparison *comparison) {
    free(comparison->pairings);
    *comparison = (Comparison){0};
}
