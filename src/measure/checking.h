// Checks a run's outputs against the reference.
#pragma once

#include "measure/own_data.h"
#include "measure/reference.h"

// Checks every output element. ERROR_WRONG gives the first bad one, with both values.
bool reference_check(const Reference *reference, size_t input_set, const Arrays *host,
                     Error *error);
// Whether the outputs for the first set of inputs are those expected. If not, ERROR_WRONG.
bool own_data_matches(const OwnData *own, const Reference *reference, Error *error);

// Of the outputs that are cut, and of reductions that are exact.
uint64_t output_checksum(const Job *job, const Arrays *host);
