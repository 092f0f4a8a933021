// Strategies that were wrong or failed somewhere in a record. A fast time in another case does not
// clear them, so whatever recommends one must say so.
#pragma once

#include "results/record.h"

typedef struct {
    const Result *result; // The first that was wrong, or else the first that failed.
    const Case *source;
    size_t cases; // In which it did either.
} Lapse;

typedef struct {
    Lapse items[MAX_RESULTS];
    size_t count;
} Lapses;

void lapses_add_case(Lapses *lapses, const Case *one);
Lapses record_lapses(const Record *record);
// NULL if the strategy has none.
const Lapse *lapses_find(const Lapses *lapses, const char *strategy);
