// A frame executes a chosen strategy on whatever buffers come, one execution at a time. The job's
// GPU must be current.
#pragma once

#include "engine/choice.h"
#include "plan/fallback.h"

// It points into itself, so it cannot be copied.
typedef struct {
    Instance main;
    Instance spare;    // For memory that `main` cannot take; it has no strategy if there is none.
    Instance *last;    // The one that ran last.
    Execution bound;   // No shape while nothing is bound.
    Fallback fallback; // To `spare`.
} Frame;

// After a failure too, call frame_close.
bool frame_open(Frame *frame, const Job *job, const Choice *chosen, bool with_spare, Error *error);
// Lets a strategy that computes on the CPU give way to the GPU, whose trial took this long.
bool frame_allow_fallback(Frame *frame, double gpu_element_s, Error *error);
void frame_close(Frame *frame, Error *error);

// NULL unbinds.
bool frame_bind(Frame *frame, const Arrays *host, Error *error);

// Checks the arrays and finds out what memory they are. It changes nothing. `constants` is the
// caller's name for them, or 0.
bool frame_admit(const Frame *frame, const Arrays *host, uint64_t constants, Execution *execution,
                 Error *error);
bool frame_run(Frame *frame, const Execution *execution, Error *error);
// Whether frame_run may instead be instance_start and instance_finish of `main`.
bool frame_can_start(const Frame *frame, const Execution *execution);
