// The sets of inputs that runs take turns with.
#pragma once

#include "engine/filling.h"

// Runs take turns between two sets of inputs, so that data left over from the run before gives a
// wrong result. Set-up uses a third, and so do the constants.
enum { INPUT_SETS = 2, SETUP_INPUTS = INPUT_SETS };

// Its poison, as a float or a double, is huge but finite, so it passes neither for a NaN nor within
// a tolerance. It differs between sets, in case one is also a right answer.
static inline Filling filling_for(uint64_t seed, size_t input_set) {
    static const int poisons[] = {0xFB, 0x7B, [SETUP_INPUTS] = 0xFA};
    return (Filling){mix64(4 * seed + input_set + 1), poisons[input_set], NULL};
}
