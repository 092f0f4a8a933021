// How far a sum of floats may be off, which depends on its terms and not on what they come to.
//
// A kernel does not show its terms. So the reference is also run on inputs in which some elements
// have taken the places of others. A sum whose terms cancel then moves both up and down by about
// their size, while one whose terms have one sign can fall by no more than itself.
#pragma once

#include "engine/job.h"
#include "verify/inputs.h"
#include "verify/matching.h"

typedef struct {
    double least;
    double most;
} Swing;

typedef struct {
    Swing *swings[INPUT_SETS][MAX_ARRAYS]; // For each value of a sum that has a tolerance.
    size_t trials[INPUT_SETS];             // The extra runs that each set of inputs needs.
} Sums;

// Close it whatever is returned.
bool sums_open(Sums *sums, const Job *job, Error *error);
void sums_close(Sums *sums);

// Writes the inputs of a trial, and takes note of its outputs.
void sums_fill(const Job *job, const Arrays *host, uint64_t seed, size_t input_set, size_t trial);
void sums_note(Sums *sums, size_t input_set, const Arrays *host);

// By how much one value of any output may differ from `right`.
double allowed_error(const Sums *sums, size_t input_set, const Array *output, size_t value,
                     double right);
// As first_mismatch, for the whole of an output.
size_t sums_mismatch(const Sums *sums, size_t input_set, const Array *output, const char *got,
                     const char *expected, size_t bytes);
