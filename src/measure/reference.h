// The right outputs for each set of inputs, and the check of a run against them.
//
// The leading part is computed once and kept. The rest is computed afresh, a block at a time, for
// each check, which bounds the memory. It never reads a strategy's own inputs.
#pragma once

#include "measure/inputs.h"

typedef struct {
    Job job;
    size_t block;  // Elements that a thread handles at a time.
    size_t kept;   // Elements whose outputs are stored.
    char *scratch; // A block of every array, for each thread.
    char *memory;
    Arrays outputs[INPUT_SETS];
} Reference;

// With the pipeline's `expect`, the reference is ready on return. Without it, all elements are kept
// and reference_adopt must be given a trusted run of each input set. Close it whatever is returned.
bool reference_open(Reference *reference, const Job *job, Error *error);
void reference_adopt(Reference *reference, size_t input_set, const Arrays *host);
void reference_close(Reference *reference);

// Checks every output element. ERROR_WRONG gives the first bad one, with both values.
bool reference_check(const Reference *reference, size_t input_set, const Arrays *host,
                     Error *error);

uint64_t output_checksum(const Job *job, const Arrays *host);
