// Audits a case's kernel on its inputs. A run's outputs alone cannot show a changed input, and
// cannot tell one mistake from another.
#pragma once

#include "engine/job.h"

typedef struct {
    Error finding;      // ERROR_WRONG with the hint, or none.
    bool only_when_cut; // The kernel is right on whole arrays.
} FirstTry;

// False if the kernel could not be tried.
bool try_kernel(const Job *job, uint64_t seed, FirstTry *outcome, Error *error);
