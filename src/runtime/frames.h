// Keeps several executions in flight. Each has a plan of its own, and a thread for strategies that
// keep the host busy. Others are queued by the caller, as waking a thread can take milliseconds.
#pragma once

#include "runtime/plan.h"

#include <pthread.h>

typedef struct {
    Plan plan;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool started;
    bool busy;
    bool queued; // By the caller, and not yet waited for.
    bool closing;
    uint64_t ticket; // Of the latest execution.
    Buffers buffers;
    Error error;      // Of that execution, until somebody has been told.
    int64_t ended_ns; // By clock_now.
} Carrier;

typedef struct {
    Carrier *carriers;
    size_t count;
    uint64_t issued; // Tickets count from 1.
} Frames;

// The job of one of the executions in flight, which share its threads and device memory.
Job frame_job(const Job *job);

// `job` comes from frame_job. After a failure too, call frames_close.
bool frames_open(Frames *frames, const Job *job, const Choice *chosen, bool with_spare,
                 Error *error);
void frames_close(Frames *frames, Error *error);

bool frames_submit(Frames *frames, const Arrays *host, uint64_t *ticket, Error *error);
// `ended_ns` may be NULL.
bool frames_wait(Frames *frames, uint64_t ticket, int64_t *ended_ns, Error *error);
// Waits until nothing is in flight. Failures are kept for those who wait.
void frames_settle(Frames *frames);
