#include "report/comparison_doubts.h"

#include "base/text.h"
#include "report/describe.h"

#include <math.h>

// Calibrating twice on one machine gives works that are closer than this.
#define OTHER_WORK 1.1

static Label of_output(const Comparison *comparison, const Pairing *pairing) {
    Agreement agreement = cases_agree(comparison, pairing->one, pairing->other);
    bool both_ran = pairing->change <= CHANGE_TOO_FEW && pairing->second->checksum;
    if (!both_ran || agreement < OTHER_INPUTS ||
        pairing->one->workload.work != pairing->other->workload.work) {
        return (Label){""};
    }
    return label_of(
        "at %.80s, the outputs were not compared, as %s", describe_case(pairing->one).text,
        agreement == OTHER_INPUTS ? "the seeds or the given inputs differ"
                                  : "a record has no summary of its floats; measure it anew");
}

static Label of_work(const Comparison *comparison, const Pairing *pairing) {
    (void)comparison;
    double a = (double)pairing->one->workload.work;
    double b = (double)pairing->other->workload.work;
    if (fmax(a, b) <= OTHER_WORK * fmin(a, b)) {
        return (Label){""};
    }
    return label_of("at %.80s, the work was %.0f in A and %.0f in B, which can hide a slower "
                    "kernel; give --work a number",
                    describe_case(pairing->one).text, a, b);
}

static Label of_noise(const Comparison *comparison, const Pairing *pairing) {
    if (pairing->change > CHANGE_TOO_FEW || pairing->regression) {
        return (Label){""};
    }
    double slowing = pairing->second->time.median / pairing->first->time.median - 1;
    if (!isfinite(slowing) || !(slowing > comparison->gate.threshold)) {
        return (Label){""};
    }
    return label_of("at %.80s, the median of %.40s is %.1f%% slower, but its runs are too few or "
                    "too scattered to fail the gate",
                    describe_case(pairing->one).text, pairing->strategy, 100 * slowing);
}

static void add(Doubts *doubts, const char *topic, Label words) {
    if (words.text[0]) {
        doubts->items[doubts->count++] = (Doubt){topic, words};
    }
}

// One example is enough.
static Label first_of(const Comparison *comparison,
                      Label (*doubt)(const Comparison *, const Pairing *)) {
    Label words = {""};
    for (size_t i = 0; !words.text[0] && i < comparison->count; i++) {
        const Pairing *pairing = &comparison->pairings[i];
        words = pairing->other ? doubt(comparison, pairing) : words;
    }
    return words;
}

Doubts comparison_doubts(const Comparison *comparison) {
    Doubts doubts = {0};
    if (!same_text(comparison->first->source_hash, comparison->second->source_hash)) {
        add(&doubts, "kernel",
            label_of("%s", comparison->first->given || comparison->second->given
                               ? "the input data or the kernel's source differs between A and B"
                               : "the kernel's source differs between A and B, so this compares "
                                 "two different kernels"));
    }
    add(&doubts, "output", first_of(comparison, of_output));
    add(&doubts, "work", first_of(comparison, of_work));
    add(&doubts, "noise", first_of(comparison, of_noise));
    if (comparison->left_out_bad.count > 0) {
        add(&doubts, "left out",
            label_of("B has a wrong or failed result of %s, which is not counted",
                     describe_roster(&comparison->left_out_bad).text));
    }
    return doubts;
}
