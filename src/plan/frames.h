// A frame for each execution that may be in flight. The public API and the benchmark both execute
// through this. A strategy that needs no more of the host is queued by the caller, and any other
// runs on a worker. The job's GPU must be current.
#pragma once

#include "plan/frame.h"

typedef struct {
    struct Flight *flights;
    size_t count;
    uint64_t issued;                // Tickets count from 1.
    const Instance *last;           // That ran the latest execution to be waited for.
    const char *frozen[MAX_ARRAYS]; // The inputs of the latest call.
} Frames;

// The job of one of the executions in flight, which share its threads and device memory.
Job frame_job(const Job *job);

// `job` comes from frame_job. After a failure too, call frames_close.
bool frames_open(Frames *frames, const Job *job, const Choice *chosen, bool with_spare,
                 Error *error);
bool frames_allow_fallback(Frames *frames, double gpu_element_s, Error *error);
void frames_close(Frames *frames, Error *error);
// Goes on with another job and choice, but the same binding, tickets and failures. After a failure
// the frames are as they were.
bool frames_replace(Frames *frames, const Job *job, const Choice *chosen, Error *error);
// Waits for the executions that write what `host` uses or use what it writes; with NULL, for all.
void frames_settle(Frames *frames, const Arrays *host);
// After a failed call, whose frozen constants may not have been noted.
void frames_forget_frozen(Frames *frames);
// The chosen strategy's, in one of the frames.
Instance *frames_instance(const Frames *frames, size_t index);

// These three first wait until nothing is in flight; failures are kept for those who wait for them.
// NULL unbinds, and `constants` is as for frame_admit.
bool frames_bind(Frames *frames, const Arrays *host, Error *error);
bool frames_refresh(Frames *frames, Error *error);
bool frames_execute(Frames *frames, const Arrays *host, uint64_t constants, Error *error);

bool frames_submit(Frames *frames, const Arrays *host, uint64_t constants, uint64_t *ticket,
                   Error *error);
// `ended_ns` may be NULL.
bool frames_wait(Frames *frames, uint64_t ticket, int64_t *ended_ns, Error *error);

// Waits for all, and reports a failure that nobody has been told of.
void frames_collect_all(Frames *frames, Error *error);
// For frames that run on the CPU, in the child of a fork: fails what was in flight, and lets go of
// the GPU without a call to CUDA.
void frames_outlive_parent(Frames *frames);
