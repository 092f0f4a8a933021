// Finds out, on a small sample, whether a kernel keeps to the roles that its pipeline declares. A
// run's outputs alone cannot show a changed input, and cannot tell one mistake from another.
#pragma once

#include "measure/inputs.h"
#include "measure/request.h"

typedef struct {
    Error finding;      // ERROR_WRONG with the hint, or none.
    bool only_when_cut; // The kernel is right on whole arrays.
} Audit;

// False if the sample could not be run.
bool audit_kernel(const Job *job, const Request *request, Audit *audit, Error *error);
