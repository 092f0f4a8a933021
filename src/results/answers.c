#include "results/answers.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

static const char *agreed_checksum(const Case *one) {
    const char *checksum = NULL;
    for (const Result *result = one->results; result < one->results + one->result_count; result++) {
        if (result->status != STATUS_OK || !result->checksum) {
            continue;
        }
        if (checksum && !same_text(checksum, result->checksum)) {
            return NULL;
        }
        checksum = result->checksum;
    }
    return checksum;
}

CaseAnswer answer_of(const Record *record, const Case *one) {
    const char *given =
        record->given && record->source_hash ? strrchr(record->source_hash, '+') : NULL;
    return (CaseAnswer){record->seed, one->workload.work, given ? given : "", agreed_checksum(one),
                        one->output};
}

static const char *copy_of(const char *text, Arena *memory) {
    return text ? arena_string(memory, text) : NULL;
}

CaseAnswer answer_copy(const CaseAnswer *answer, Arena *memory) {
    size_t count = answer->summary.figure_count;
    Figure *figures = count ? arena_allocate(memory, count, sizeof *figures) : NULL;
    if (figures) {
        memcpy(figures, answer->summary.figures, count * sizeof *figures);
    }
    return (CaseAnswer){answer->seed,
                        answer->work,
                        copy_of(answer->given, memory),
                        copy_of(answer->checksum, memory),
                        {copy_of(answer->summary.checksum, memory), figures, figures ? count : 0}};
}

// The looser of the two tolerances counts, so that declaring one takes effect at once.
static bool summaries_agree(const OutputSummary *a, const OutputSummary *b) {
    bool agree = same_text(a->checksum, b->checksum) && a->figure_count == b->figure_count;
    for (size_t i = 0; agree && i < a->figure_count; i++) {
        Figure x = a->figures[i];
        Figure y = b->figures[i];
        agree = fabs(x.value - y.value) <= fmax(x.tolerance, y.tolerance) ||
                (!isfinite(x.value) && !isfinite(y.value));
    }
    return agree;
}

Agreement compare_answers(const CaseAnswer *a, const CaseAnswer *b) {
    if (a->seed != b->seed || a->work != b->work || !same_text(a->given, b->given)) {
        return OTHER_INPUTS;
    }
    if (a->summary.checksum && b->summary.checksum) {
        return summaries_agree(&a->summary, &b->summary) ? ANSWERS_AGREE : ANSWERS_DIFFER;
    }
    if (!a->checksum || !b->checksum) {
        return NOT_RECORDED;
    }
    if (!same_text(a->checksum, b->checksum)) {
        return ANSWERS_DIFFER;
    }
    // A result's checksum leaves out sums of floats.
    return a->summary.figure_count + b->summary.figure_count > 0 ? NOT_RECORDED : ANSWERS_AGREE;
}
