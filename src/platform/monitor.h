// What NVML says about a GPU's link, clocks and other users. It only reads, and where there is no
// NVML it knows nothing.
#pragma once

#include "base/device_facts.h"

// The little of NVML's interface that is needed. Each function returns 0 on success.
typedef struct {
    int (*start)(void);
    int (*stop)(void);
    int (*find_by_bus)(const char *pci_bus_id, void **device);
    int (*generation)(void *device, unsigned *value);
    int (*width)(void *device, unsigned *value);
    int (*max_generation)(void *device, unsigned *value);
    int (*max_width)(void *device, unsigned *value);
    int (*throttle_reasons)(void *device, unsigned long long *bits);
    int (*processes)(void *device, unsigned *count, void *details);
    int (*mig_mode)(void *device, unsigned *current, unsigned *pending);
} NvmlFunctions;

enum { NVML_NEEDS_MORE_ROOM = 7 };

// Defined beside the runtime that the program is linked with. A function that is missing is NULL.
bool nvml_load(NvmlFunctions *call);

typedef struct {
    NvmlFunctions call;
    bool started;
    void *device; // NULL if NVML does not know the GPU.
    // Over all the looks so far:
    Pcie pcie; // The best that was seen, as an idle link slows down to save power.
    bool mig;
    bool knows_throttling;
    unsigned long long throttle_reasons;
    double other_processes; // NaN if unknown.
} Monitor;

void monitor_open(Monitor *monitor, const Device *device);
// Call it just after work on the GPU, with this process's context still there.
void monitor_look(Monitor *monitor);
void monitor_close(Monitor *monitor);

// The reasons for which the GPU was slowed, with commas between; "" if it was not.
typedef struct {
    char text[96];
} Throttling;

Throttling throttling_of(unsigned long long reasons);
