#include "platform/monitor.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void raise_to_reading(const Monitor *monitor, int (*read)(void *, unsigned *),
                             size_t *best) {
    unsigned value = 0;
    if (read && read(monitor->device, &value) == 0) {
        *best = max_size(*best, value);
    }
}

void monitor_open(Monitor *monitor, const Device *device) {
    *monitor = (Monitor){.other_processes = NAN};
    const NvmlFunctions *call = &monitor->call;
    monitor->started = nvml_load(&monitor->call) && call->start() == 0;
    if (!monitor->started || call->find_by_bus(device->pci_bus_id, &monitor->device) != 0) {
        monitor->device = NULL;
        return;
    }
    unsigned mode = 0;
    unsigned pending = 0;
    monitor->mig =
        call->mig_mode && call->mig_mode(monitor->device, &mode, &pending) == 0 && mode == 1;
    raise_to_reading(monitor, call->max_generation, &monitor->pcie.max_generation);
    raise_to_reading(monitor, call->max_width, &monitor->pcie.max_width);
}

void monitor_look(Monitor *monitor) {
    const NvmlFunctions *call = &monitor->call;
    if (!monitor->device) {
        return;
    }
    raise_to_reading(monitor, call->generation, &monitor->pcie.generation);
    raise_to_reading(monitor, call->width, &monitor->pcie.width);
    unsigned long long reasons = 0;
    if (call->throttle_reasons && call->throttle_reasons(monitor->device, &reasons) == 0) {
        monitor->knows_throttling = true;
        monitor->throttle_reasons |= reasons;
    }
    // Only the count is used: in a container the process numbers are those of another namespace. A
    // list without this process shows that they are hidden. Under MIG it has other instances' too.
    unsigned count = 0;
    if (!monitor->mig && call->processes &&
        call->processes(monitor->device, &count, NULL) == NVML_NEEDS_MORE_ROOM && count > 0) {
        monitor->other_processes = fmax(monitor->other_processes, count - 1);
    }
}

void monitor_close(Monitor *monitor) {
    if (monitor->started) {
        (void)monitor->call.stop(); // Nothing could be done about a failure.
    }
    monitor->started = false;
    monitor->device = NULL;
}

// Being idle, or held at the clocks that an administrator chose, is not throttling.
Throttling throttling_of(unsigned long long reasons) {
    static const struct {
        unsigned long long bits;
        const char *name;
    } causes[] = {{0x4, "power cap"},
                  {0x8, "hardware slowdown"},
                  {0x20 | 0x40, "temperature"},
                  {0x80, "power brake"}};
    Throttling words = {""};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        size_t used = strlen(words.text);
        if (reasons & causes[i].bits) {
            snprintf(words.text + used, sizeof words.text - used, "%s%s", used ? ", " : "",
                     causes[i].name);
        }
    }
    return words;
}
