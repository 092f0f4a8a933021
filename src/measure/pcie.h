// What PCIe can do at best, and what a case's copies and kernel take alone.
#pragma once

#include "engine/job.h"
#include "measure/request.h"
#include "platform/monitor.h"

// The best that copies and a launch can do, whatever the pipeline.
typedef struct {
    double upload_bytes_per_s;
    double download_bytes_per_s;
    double launch_s;
} PciePeaks;

bool pcie_probe_peaks(const Job *job, Monitor *monitor, PciePeaks *peaks, Error *error);
// Has each pair of the GPUs that are measured together copy at once, and records how much that
// slows this one.
bool pcie_probe_neighbours(const Job *job, const BarrierMember *member, Record *record,
                           Error *error);

enum { PCIE_SAMPLES_A_ROUND = 11 };

typedef enum { ALONE_UP, ALONE_KERNEL, ALONE_DOWN, DUPLEX, LATENCY, PCIE_TIME_COUNT } PcieTime;

typedef struct {
    double seconds[PCIE_TIME_COUNT][MAX_ROUNDS * PCIE_SAMPLES_A_ROUND];
    size_t count;
    double best_kernel_s; // 0 until it is known.
    bool kernel_in_cache;
} PcieSamples;

// Adds one round of samples.
bool pcie_sample(const Job *job, const Request *request, PcieSamples *samples, Error *error);
// The median of the samples from `first` on; NaN if there are none. Reorders them.
double pcie_duplex_since(PcieSamples *samples, size_t first);
// The medians, and the best bandwidths among the samples and the peaks. Reorders them.
LinkTimes pcie_times_from(PcieSamples *samples, const PciePeaks *peaks, const Workload *workload);

// The --work at which the kernel takes as long as the upload, to two digits.
bool balance_work(const Job *job, uint64_t seed, size_t *work, Error *error);
