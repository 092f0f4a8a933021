// The machine that a measurement runs on.
#pragma once

#include "measure/pcie.h"
#include "platform/monitor.h"
#include "platform/numa.h"

// How fast the host's threads copy its memory, which staging and the CPU strategies depend on.
typedef struct {
    double bytes_per_s; // Bytes copied; NaN if there was no memory to try it on.
    int64_t fresh_until;
} HostSpeed;

// Takes a new reading, unless the last is only moments old. Start with a zeroed one.
double host_speed_now(HostSpeed *speed, const Job *job);

// It points into itself, so it cannot be copied.
typedef struct {
    Gpu gpu;
    Shape shape;
    NumaBinding binding;
    Monitor monitor;
    bool device_is_open;
    Job job; // With no workload or settings yet.
    bool probed;
    PciePeaks peaks;
    HostSpeed host_speed;
} Machine;

// Makes the GPU current, binds to its node and describes both in the record. Close it whatever is
// returned.
bool machine_open(Machine *machine, const Request *request, Record *record, Error *error);
// Runs the pipeline's hook for the device, and finds out which GPUs slow each other.
bool machine_start(Machine *machine, const Request *request, Record *record, Error *error);
void machine_close(Machine *machine);

// Puts what the monitor has seen so far in the record, with what `earlier`, if any, saw.
void machine_note_conditions(const Machine *machine, const Record *earlier, Record *record);

// The sizes, in elements, for a request that names none.
bool default_sizes(const Machine *machine, const Request *request, List *sizes, Error *error);
