// Runs the pipeline's host function on several threads.
#pragma once

#include "engine/job.h"
#include "platform/memory.h"

#include <stdatomic.h>

typedef struct {
    const Job *job;
    size_t workers;
    Buffer partials; // Of the reductions, for each worker.
    size_t *slices;  // How many elements each worker does between two looks at the stop flag.
                     // The task under way:
    Arrays arrays;
    size_t from;
    size_t to;
    atomic_size_t next_element;
} HostWork;

bool host_work_create(HostWork *work, const Job *job, size_t workers, Error *error);
void host_work_destroy(HostWork *work, Error *error);

// Sets the partial results to the identities.
void host_work_begin(const HostWork *work, const Arrays *host);
// Sets the task: what launches `from` up to `to` do on these arrays.
void host_work_assign(HostWork *work, const Arrays *arrays, size_t from, size_t to);
// A Work for pool_run, whose context is the HostWork.
void host_work_do(void *work, size_t worker, size_t workers);
// Folds the partial results into what the reductions hold.
void host_work_combine(const HostWork *work, const Arrays *host);
