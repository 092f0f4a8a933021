// The right outputs for each set of inputs.
//
// Where elements are independent, the leading part is computed once and kept, and the rest is
// computed afresh, a block at a time, for each check, which bounds the memory. Otherwise all is
// kept. It never reads a strategy's own inputs.
#pragma once

#include "engine/execution.h"
#include "engine/owned_arrays.h"
#include "measure/function.h"
#include "measure/sums.h"

typedef struct {
    Job job;
    uint64_t seed;
    size_t block;  // Elements that a thread handles at a time.
    size_t kept;   // Elements whose outputs are stored.
    char *scratch; // A block of every array, for each thread.
    OwnedArrays constants;
    OwnedArrays outputs[INPUT_SETS];
    Sums sums;
    const ArrayFunction *function; // As in the request.
} Reference;

// With the pipeline's `expect`, the reference is ready on return. Without it, all elements are kept
// and reference_adopt must be given a trusted run of each input set. Close it whatever is returned.
bool reference_open(Reference *reference, const Job *job, uint64_t seed, Error *error);
void reference_adopt(Reference *reference, size_t input_set, const Arrays *host);
void reference_close(Reference *reference);

// The right outputs of the block that starts at `first`. They last until the worker's next call.
Arrays reference_block(const Reference *reference, size_t input_set, size_t first, size_t worker);
size_t workers_for_blocks(const Reference *reference, size_t elements);
