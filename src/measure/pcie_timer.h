// Times copies over PCIe, and a job's kernel alone, between pinned and device arrays of its own.
#pragma once

#include "engine/filling.h"
#include "engine/owned_arrays.h"
#include "engine/queues.h"

// Where the whole job does not fit, the arrays are a window, which is used as often as it takes to
// cover the job's bytes. It points into itself, so it cannot be copied.
typedef struct {
    Job job;
    Filling filling;
    OwnedArrays host;
    OwnedArrays device; // Never more elements than on the host.
    Queues queues;
    cudaEvent_t start;
    cudaEvent_t end;
} PcieTimer;

// The stages to time, as bits.
enum { UPLOADS = 1 << UPLOAD, KERNELS = 1 << KERNEL, DOWNLOADS = 1 << DOWNLOAD };

// The job with about so many elements: a number at which it may be cut.
Job pcie_window(const Job *job, size_t elements);

// Close it whatever these two return. The first has the job's arrays.
bool pcie_timer_open(PcieTimer *timer, const Job *job, uint64_t seed, Error *error);
// The second has one array of `bytes`, or if that many cannot be pinned, of down to `min_bytes`.
// `streams` is as for queues_create.
bool pcie_timer_open_bytes(PcieTimer *timer, const Job *job, size_t bytes, size_t min_bytes,
                           size_t streams, Error *error);
bool pcie_timer_close(PcieTimer *timer, Error *error);

// By the clock that times the strategies: from `start` until the leading `streams` are idle.
bool pcie_timer_stop(const PcieTimer *timer, int64_t start, size_t streams, double *seconds,
                     Error *error);
// Queues the stages for so many elements, and times them by that clock or by CUDA events.
bool pcie_time_by_clock(PcieTimer *timer, unsigned stages, size_t elements, double *seconds,
                        Error *error);
bool pcie_time_by_events(PcieTimer *timer, unsigned stages, size_t elements, double *seconds,
                         Error *error);
// The job's kernel at its fastest.
bool pcie_time_cached_kernel(PcieTimer *timer, double *seconds, Error *error);
