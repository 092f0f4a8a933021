#include "results/lapses.h"

#include "results/metrics.h"

#include <string.h>

static size_t index_of(const Lapses *lapses, const char *strategy) {
    size_t index = 0;
    while (index < lapses->count && strcmp(lapses->items[index].result->strategy, strategy) != 0) {
        index++;
    }
    return index;
}

static void note(Lapses *lapses, const Case *one, const Result *result) {
    size_t index = index_of(lapses, result->strategy);
    if (index == COUNT_OF(lapses->items)) {
        return;
    }
    Lapse *lapse = &lapses->items[index];
    lapses->count += index == lapses->count;
    if (!lapse->result ||
        (result->status == STATUS_WRONG && lapse->result->status != STATUS_WRONG)) {
        lapse->result = result;
        lapse->source = one;
    }
    lapse->cases++;
}

void lapses_add_case(Lapses *lapses, const Case *one) {
    for (size_t r = 0; r < one->result_count; r++) {
        if (result_is_bad(&one->results[r])) {
            note(lapses, one, &one->results[r]);
        }
    }
}

Lapses record_lapses(const Record *record) {
    Lapses lapses = {0};
    for (size_t c = 0; c < record->case_count; c++) {
        lapses_add_case(&lapses, &record->cases[c]);
    }
    return lapses;
}

const Lapse *lapses_find(const Lapses *lapses, const char *strategy) {
    size_t index = index_of(lapses, strategy);
    return index < lapses->count ? &lapses->items[index] : NULL;
}
