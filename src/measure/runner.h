// Takes one strategy through its life, under the fair-timing rule of docs/method.md. It owns the
// host's buffers, and runs them through the same executor as a plan of the public API.
#pragma once

#include "plan/executor.h"
#include "platform/activity.h"
#include "results/record.h"
#include "verify/reference.h"

// With frames in flight a run is a burst of them, each in buffers of its own, so that all are
// checked.
enum { MAX_BURST = 32 };

// Points into itself, so it cannot be copied.
typedef struct {
    Job job;
    uint64_t seed;
    Choice choice;
    Executor executor;
    OwnedArrays *hosts;
    size_t burst;
    size_t runs;
    double setup_s; // Includes the next.
    double first_touch_s;
    double latency_s[MAX_BURST]; // Of the last burst's frames.
} Runner;

// Whether there is room for the strategy with its best guess at a tuning, or with `choice`'s own if
// that is `tuned`. It notes the free device memory in the job.
bool runner_check(Job *job, Choice *choice, bool tuned, size_t host_limit, Error *error);

// Call runner_stop whatever is returned. That also accepts a zeroed runner.
bool runner_start(Runner *runner, const Job *job, uint64_t seed, const Choice *choice,
                  Error *error);
void runner_stop(Runner *runner, Error *error);
Instance *runner_instance(const Runner *runner);

// The three steps of a run.
bool runner_prepare(Runner *runner, Error *error);
bool runner_time(Runner *runner, double *seconds, Error *error);
bool runner_verify(Runner *runner, const Reference *reference, Error *error);
// All three.
bool runner_run(Runner *runner, const Reference *reference, double *seconds, Error *error);

typedef struct {
    double run_s;
    double phase_s[LANE_COUNT]; // NaN unless the strategy is serial.
    double host_read_s;
    double host_write_s;
} Details;

// A run with events between its phases, after which the host's reading and writing are timed.
bool runner_run_in_detail(Runner *runner, const Reference *reference, Details *details,
                          Error *error);

// Opens a reference, from runs of `explicit` if the pipeline has no host function.
bool reference_build(Reference *reference, const Job *job, uint64_t seed, Error *error);

// A record gives the threads that ran, which can be fewer than were asked for. This starts the
// thread pool, and tells how many of the `wanted` threads there are, the caller included.
size_t threads_started(size_t wanted);
// How many of the choice's threads exist and get a part of the job; 0 if it takes none.
size_t threads_with_work(const Job *job, const Choice *choice);

// Records when each engine was busy during one extra run. Without a tracer it falls back on events,
// which can show only a serial strategy's phases.
bool trace_run(Runner *runner, const Reference *reference, Arena *memory, Trace *trace,
               Error *error);
// Keeps what began at a time or later, in order, and adds up its migrations. The split is by time,
// as CUPTI may give two equal runs different numbers of records.
void keep_activities_from(ActivityLog *log, uint64_t from_ns, Migration *migration);
// Whether a run without the host's turns would pass the check too. False after a failure.
bool host_turns_leave_no_trace(const Reference *reference, Error *error);
