// Checks a run's outputs against the reference.
#pragma once

#include "measure/reference.h"

// The earliest among the outputs that have one of the roles.
Mismatch find_mismatch(const Job *job, const Arrays *got, const Arrays *expected, Role roles);
bool is_poison(const Job *job, size_t output, const char *value, int poison);

// Checks every output element. ERROR_WRONG gives the first bad one, with both values.
bool reference_check(const Reference *reference, size_t input_set, const Arrays *host,
                     Error *error);

// Of the outputs that are cut, and of reductions that are exact.
uint64_t output_checksum(const Job *job, const Arrays *host);
