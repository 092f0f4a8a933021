// Puts host arrays in the state that a run starts from.
#pragma once

#include "pipeline/job.h"

// Runs take turns between two sets of inputs, so that data left over from the run before gives a
// wrong result. Set-up uses a third.
enum { INPUT_SETS = 2, SETUP_INPUTS = INPUT_SETS };

// A byte to fill outputs with. As a float or a double it is huge but finite, so it passes neither
// for a NaN nor within a tolerance. It differs between sets, in case one is also a right answer.
int poison_for(size_t input_set);

// `arrays` already points at element `first`.
void fill_range(const Job *job, const Arrays *arrays, size_t first, size_t count, size_t input_set);
// Poisons the outputs and fills the inputs of the first `count` elements, on all threads.
void fill_and_poison(const Job *job, const Arrays *host, size_t count, size_t input_set,
                     int poison);

// How many threads to fill or check `count` elements with.
size_t workers_for_elements(const Job *job, size_t count);
