// Records with invented times, for testing what is concluded from a record.
#pragma once

#include "base/text.h"
#include "results/record.h"

typedef struct {
    const char *strategy; // NULL ends a list.
    double median_s;      // 0 for a skipped strategy.
    double setup_s;
    double spread; // How far the interval reaches, as a share of the median.
} MadeUp;

// Room for 16 cases. Free it with record_free.
Record made_up_record(void);
// Vector add of `size` bytes a vector, whose upload alone takes 1 ms. That is the largest case's
// floor.
Case *add_made_up_case(Record *record, size_t size, const MadeUp *results);
// Writes the record as JSON to a file.
void save_record(const Record *record, const char *path);

#define RESULTS(...) ((const MadeUp[]){__VA_ARGS__, {0}})
