// Finds out, on given data, whether a kernel keeps to the roles that its pipeline declares, and
// whether its arrays may be cut. Plans and measurements both go by it. It writes none of the given
// arrays, and keeps no memory. The job's GPU must be current, and its free memory known.
#pragma once

#include "verify/findings.h"
#include "verify/partials.h"

typedef struct {
    size_t spots; // How many places to cut at, up to MAX_SPOTS.
    size_t reach; // The count that indices in the data are valid for.
} AuditScope;

// Of arrays that do not fit the GPU, the start is audited as if it were all. If they may not be
// cut, that is ERROR_UNAVAILABLE.
bool audit_kernel(const Job *job, const Execution *given, AuditScope scope, Finding *finding,
                  Error *error);

// The outputs of one launch on whole arrays, for comparing an execution with.
typedef struct {
    Testbed bed;
    Total total;
} PlainResult;

// After a failure too, call plain_result_close.
bool plain_result_open(PlainResult *plain, const Job *job, const Execution *given, Error *error);
Mismatch plain_result_mismatch(const PlainResult *plain, const Arrays *got);
void plain_result_close(PlainResult *plain, Error *error);

typedef struct {
    Error finding;      // ERROR_WRONG with the hint, or none.
    bool only_when_cut; // The kernel is right on whole arrays.
} FirstTry;

// Audits a measured kernel on a sample of its inputs, as a run's outputs alone cannot show a
// changed input, or tell one mistake from another. False if the kernel could not be tried.
bool try_kernel(const Job *job, uint64_t seed, FirstTry *outcome, Error *error);
