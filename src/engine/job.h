// One pipeline at one size on one GPU and some threads: all that a strategy knows of its task.
#pragma once

#include "base/arrays.h"
#include "base/tuning.h"
#include "platform/device.h"
#include "platform/shares.h"
#include "platform/tasks.h"
#include <signal.h>

typedef struct {
    const memstrat_pipeline *pipeline;
    const Shape *shape;
    Workload workload;
    Settings settings; // What the user asked for.
    size_t first;      // The origin of its arrays, unless an execution adds to it.
    bool binds;        // Most executions will be on buffers that were bound.
    const Gpu *gpu;    // NULL when there is only the CPU.
    size_t threads;
    bool insists_on_threads;  // Else executions use fewer if the host has come to allow fewer.
    bool is_benchmark;        // Whose inputs are written by all its threads.
    size_t free_device_bytes; // As the strategy is set up.
    const volatile sig_atomic_t *stop; // May be NULL. Long work looks at it between its parts.
    // If not NULL, it takes the place of the pipeline's `fill`.
    void (*fill)(const void *context, const memstrat_range *range);
    const void *fill_context;
} Job;

// The job's whole range, with no memory yet.
Arrays job_arrays(const Job *job);
size_t job_bytes(const Job *job); // Of the arrays that are cut.
// What a strategy may allocate: free memory less a reserve for the driver, within the user's cap.
size_t job_device_budget(const Job *job);
// The job's threads, or the number that the user asked for.
size_t job_threads(const Job *job);
// How many of the `tuned` threads to use in an execution that starts now.
size_t job_threads_now(const Job *job, size_t tuned);
// The step in which to cut `elements` into so many parts. Large parts start at multiples of 1024
// elements, which suits copy engines and vector loads.
size_t job_granule(const Job *job, size_t elements, size_t parts);

memstrat_range job_range(const Job *job, const Arrays *arrays);

// Whether the host takes a turn between any two launches.
bool job_has_host_turns(const Job *job);
// The leading part of the arrays that the host works on in its turns.
Arrays job_host_share(const Job *job, const Arrays *arrays);

// What a strategy does around the host's turns.
typedef struct {
    bool (*launch)(void *context, size_t from, size_t to, Error *error);
    // Brings the host's share to the host, or back. NULL if the launches run there too.
    bool (*hand_over)(void *context, bool to_host, Error *error);
    void *context;
} Turns;

// All the job's launches, with the host's turns between them.
bool job_take_turns(const Job *job, const Arrays *host, Turns turns, Error *error);

static inline bool job_is_stopped(const Job *job) {
    return job->stop && *job->stop;
}

static inline bool job_may_go_on(const Job *job, Error *error) {
    return !job_is_stopped(job) || FAIL(error, ERROR_STOPPED, "interrupted");
}

// For the `check` of strategies that finish one range before they start another.
bool job_streams_through(const Job *job, Error *error);
bool job_can_be_cut(const Job *job, Error *error);
// For those that hand the kernel host memory.
bool job_takes_host_pointers(const Job *job, Error *error);
bool job_has_host_function(const Job *job, Error *error);

// The pipeline's hooks for the job's GPU, which must be current.
bool job_open_device(const Job *job, Error *error);
void job_close_device(const Job *job);

// Sets the reductions among the arrays to their identities.
void reductions_start(const Arrays *arrays);
void reductions_combine(const Job *job, const Arrays *into, const Arrays *partial);
