#include "results/comparison.h"

#include "results/metrics.h"
#include "results/ranking.h"
#include "results/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const change_names[] = {"same",  "faster", "slower", "unclear",  "too few runs",
                                    "wrong", "failed", "lost",   "only in B"};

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
    return (tight && apart < TIE_MARGIN) || apart < 0.0005 ? CHANGE_SAME : CHANGE_UNCLEAR;
}

static bool is_left_out(const Gate *gate, const char *strategy) {
    const StrategyInfo *info = strategy_info(strategy);
    return info->source ? gate->left_out[info - strategy_list] : gate->only_known;
}

static void add(Comparison *comparison, Pairing pairing) {
    if (pairing.strategy && is_left_out(&comparison->gate, pairing.strategy)) {
        roster_add(&comparison->left_out, pairing.strategy);
        if (pairing.second && result_is_bad(pairing.second)) {
            roster_add(&comparison->left_out_bad, pairing.strategy);
        }
        return;
    }
    bool broken = pairing.change == CHANGE_WRONG || pairing.change == CHANGE_FAILED ||
                  pairing.change == CHANGE_LOST;
    pairing.regression |= broken && !isnan(comparison->gate.threshold);
    comparison->pairings[comparison->count++] = pairing;
    comparison->by_change[pairing.change]++;
    comparison->regressions += pairing.regression;
}

// `before` is verified or NULL. Balanced work may differ between the two, and excuses nothing: it
// is calibrated to the upload, so more of it means less bandwidth.
static Pairing pair(const Case *one, const Result *before, const Result *after, double threshold) {
    Pairing pairing = {one, before ? before->strategy : after->strategy, before, after,
                       .reason = after ? after->reason : NULL};
    if (!after || after->status == STATUS_SKIPPED) {
        pairing.change = CHANGE_LOST;
    } else if (result_is_bad(after)) {
        pairing.change = after->status == STATUS_WRONG ? CHANGE_WRONG : CHANGE_FAILED;
    } else if (!before) {
        pairing.change = ONLY_IN_SECOND;
    } else if (!result_has_interval(before) || !result_has_interval(after)) {
        pairing.change = CHANGE_TOO_FEW;
    } else {
        pairing.change = judge(before->time, after->time, fmin(TIE_MARGIN, threshold));
        pairing.regression = judge(before->time, after->time, threshold) == CHANGE_SLOWER;
    }
    return pairing;
}

Agreement cases_agree(const Comparison *comparison, const Case *first, const Case *second) {
    CaseAnswer a = answer_of(comparison->first, first);
    CaseAnswer b = answer_of(comparison->second, second);
    return compare_answers(&a, &b);
}

// Either case may be NULL.
static void pair_results(Comparison *comparison, const Case *a, const Case *b) {
    comparison->common_cases += a && b;
    for (size_t i = 0; a && i < a->result_count; i++) {
        const Result *before = &a->results[i];
        if (before->status == STATUS_OK) {
            Pairing pairing = pair(a, before, b ? case_result(b, before->strategy) : NULL,
                                   comparison->gate.threshold);
            pairing.other = b;
            add(comparison, pairing);
        }
    }
    for (size_t i = 0; b && i < b->result_count; i++) {
        const Result *after = &b->results[i];
        if (after->status != STATUS_SKIPPED && !(a && case_measured(a, after->strategy))) {
            add(comparison, pair(b, NULL, after, comparison->gate.threshold));
        }
    }
    if (a && b && cases_agree(comparison, a, b) == ANSWERS_DIFFER) {
        add(comparison,
            (Pairing){b, .change = CHANGE_WRONG, .of_output = true,
                      .reason = "it differs from A's for the same inputs; if that is meant, or is "
                                "rounding that needs a tolerance, measure A anew"});
    }
    if (b && b->link.error) {
        add(comparison, (Pairing){b, .change = CHANGE_FAILED, .reason = b->link.error});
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
        count += record->cases[c].result_count + 2; // With the floor and the output.
    }
    return count;
}

bool compare_records(const Record *first, const Record *second, Gate gate, Comparison *comparison,
                     Error *error) {
    *comparison = (Comparison){.first = first, .second = second, .gate = gate};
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
    size_t count = 0;
    for (Change change = 0; change <= CHANGE_TOO_FEW; change++) {
        count += comparison->by_change[change];
    }
    return count;
}

// How many times as long it took in the second record; NaN if that says nothing of the result.
static double slowing_of(const Pairing *pairing, Resource resource) {
    if (resource == HOST_MEMORY) {
        return pairing->one->host_bytes_per_s / pairing->other->host_bytes_per_s;
    }
    return strategy_info(pairing->strategy)->processor == ON_CPU
               ? NAN
               : pairing->other->link.duplex_s / pairing->one->link.duplex_s;
}

double pairing_drift(const Pairing *pairing, Resource resource) {
    if (pairing->change != CHANGE_SLOWER && pairing->change != CHANGE_FASTER) {
        return 0;
    }
    double slowing = slowing_of(pairing, resource);
    double drift = (pairing->change == CHANGE_SLOWER ? slowing : 1 / slowing) - 1;
    return isfinite(drift) && drift > NOISY_SPREAD ? drift : 0;
}

const Pairing *comparison_changed_with(const Comparison *comparison, Resource resource,
                                       Change change) {
    const Pairing *found = NULL;
    double most = 0;
    for (const Pairing *pairing = comparison->pairings;
         pairing < comparison->pairings + comparison->count; pairing++) {
        if (pairing->change == change && pairing_drift(pairing, resource) > most) {
            most = pairing_drift(pairing, resource);
            found = pairing;
        }
    }
    return found;
}

void comparison_free(Comparison *comparison) {
    free(comparison->pairings);
    *comparison = (Comparison){0};
}
