// The right outputs for each set of inputs, and the checks against them.
//
// Where elements are independent, the leading part is computed once and kept, and the rest is
// computed afresh, a block at a time, for each check, which bounds the memory. Otherwise all is
// kept. It never reads a strategy's own inputs.
#pragma once

#include "engine/execution.h"
#include "engine/owned_arrays.h"
#include "verify/own_data.h"
#include "verify/sums.h"

typedef struct {
    Job job;
    uint64_t seed;
    size_t block;  // Elements that a thread handles at a time.
    size_t kept;   // Elements whose outputs are stored.
    char *scratch; // A block of every array, for each thread.
    OwnedArrays constants;
    OwnedArrays outputs[INPUT_SETS];
    Sums sums;
} Reference;

// With the pipeline's `expect`, the reference is ready on return. Without it, all elements are kept
// and reference_adopt must be given a trusted run of each input set. Close it whatever is returned.
bool reference_open(Reference *reference, const Job *job, uint64_t seed, Error *error);
void reference_adopt(Reference *reference, size_t input_set, const Arrays *host);
void reference_close(Reference *reference);

// The right outputs of the block that starts at `first`. They last until the thread's next call.
Arrays reference_block(const Reference *reference, size_t input_set, size_t first, size_t thread);
size_t threads_for_blocks(const Reference *reference, size_t elements);

// Checks every output element. ERROR_WRONG gives the first bad one, with both values.
bool reference_check(const Reference *reference, size_t input_set, const Arrays *host,
                     Error *error);
// Whether the outputs for the first set of inputs are those that the caller expects, if any. If
// not, ERROR_WRONG.
bool reference_is_as_expected(const Reference *reference, Error *error);
// Strategies that agree on a result that is all NaN or all one value have shown very little. This
// says so and gives the fix, in `memory`. NULL if every output varies.
const char *warn_of_blank_result(const Reference *reference, Arena *memory);

// Of the outputs that are cut, and of reductions that are exact.
uint64_t output_checksum(const Job *job, const Arrays *host);
