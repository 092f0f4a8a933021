// Launches a kernel on ranges of some given host arrays, which it never writes.
//
// Each range lies alone at the start of whole arrays on the GPU, as aligned as a strategy would
// have it, with zeros all around. So a kernel that looks beyond its range gets another result, but
// stays in memory of ours if it does so on whole arrays.
#pragma once

#include "engine/owned_arrays.h"
#include "engine/queues.h"
#include "staging/bounce_buffers.h"
#include "verify/matching.h"

// It points into itself, so it cannot be copied.
typedef struct {
    Job job; // With the count of the given arrays.
    Arrays given;
    OwnedArrays whole; // For the outputs of a launch on all the elements,
    OwnedArrays other; // and for those that are compared with them.
    bool overran;      // A launch wrote past the end of its range.

    Buffer memory;
    Arrays device; // The range that ran last.
    Job launcher;  // The job without its reductions, so that the queues keep no partial results.
    Shape launched;
    Queues queues;
    bool stages;
    BounceBuffers bounce;
} Testbed;

// Whether there is room for arrays of this count, and for all that a range of them may reach.
bool testbed_fits(const Job *job, size_t count);
// The zeros extend as far as indices below `reach` lead, or as far as the job has room.
// After a failure too, call testbed_close.
bool testbed_open(Testbed *bed, const Job *job, const Execution *given, size_t reach, Error *error);
void testbed_close(Testbed *bed, Error *error);

// Makes all the launches on one range, whose plain outputs start as the byte `poison`. Reductions
// start from what `result` holds. Its arrays get the range's outputs, from their start.
bool testbed_continue(Testbed *bed, Share range, int poison, const Arrays *result, Error *error);
// The same, with reductions that start from their identities.
bool testbed_run(Testbed *bed, Share range, int poison, const Arrays *result, Error *error);

static inline Share testbed_all(const Testbed *bed) {
    return (Share){0, bed->given.count};
}

// Between `other`, after a run on the range, and the same range of `whole`.
Mismatch testbed_mismatch(const Testbed *bed, Share range, Role roles);
// After a run on all the elements. `*input` becomes NO_MISMATCH if none has changed.
bool testbed_find_changed_input(Testbed *bed, size_t *input, Error *error);
