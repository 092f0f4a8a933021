// Whether two runs of output values agree, by their array's rules.
#pragma once

#include "base/format.h"
#include "engine/job.h"

#define NO_MISMATCH SIZE_MAX

// What outputs hold before the run that others are compared with. As a number it is huge: with
// zeros in another run, no sum, product, minimum or maximum of an earlier value comes out the same
// in both.
enum { POISON = 0x7A };

typedef struct {
    size_t element; // NO_MISMATCH if there is none.
    size_t output;
    const char *got;
    const char *expected;
} Mismatch;

// The offset in bytes of the first value of an output that differs, or NO_MISMATCH.
size_t first_mismatch(const Array *output, const char *got, const char *expected, size_t bytes);
// The earliest among the outputs that have one of the roles.
Mismatch find_mismatch(const Job *job, const Arrays *got, const Arrays *expected, Role roles);
// 0 for a byte or an integer.
double number_at(memstrat_type type, const char *value);
Label describe_value(const Array *array, const char *value);
// The median magnitude of a sample of the values that are finite and not 0, or 0 if there is none.
double typical_magnitude(memstrat_type type, const char *data, size_t bytes);

// Depends on each value and its position, and counts all NaNs as one. The sums of the parts of an
// array add up to that of the whole. `offset` is where `data` lies in it, in bytes.
uint64_t checksum_of(memstrat_type type, const char *data, size_t offset, size_t bytes);
