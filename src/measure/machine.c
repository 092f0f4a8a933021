#include "measure/machine.h"

#include "host/system.h"
#include "measure/request.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SWEEP_FROM (4 * KIB)
#define SWEEP_TO GIB
#define SIMULATED_SIZE (4 * MIB) // The stand-in checks logic, which needs no more.

static Host describe_host(const Machine *machine, Arena *memory) {
    Label cpu = system_read("", "/proc/cpuinfo", "model name");
    struct utsname system = {0};
    uname(&system);
    Label release = label_of("%.30s %.65s %.30s", system.sysname, system.release, system.machine);
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    return (Host){
        .cpu = cpu.text[0] ? arena_string(memory, cpu.text) : NULL,
        .cores = machine->job.team.size,
        .memory_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE),
        .system = arena_string(memory, release.text),
        .numa = machine->job.gpu ? arena_string(memory, machine->binding.outcome.text) : NULL,
        .numa_warning = machine->binding.warning,
        .launch_blocking = blocking && strtol(blocking, NULL, 10) != 0,
    };
}

bool machine_open(Machine *machine, const Request *request, Record *record, Error *error) {
    *machine = (Machine){.job = {.pipeline = request->pipeline,
                                 .shape = arrays_of(request->pipeline),
                                 .seed = request->seed}};
    if (request_needs_gpu(request)) {
        if (!gpu_open(request->device, &record->memory, &machine->gpu, error)) {
            return false;
        }
        machine->job.gpu = &machine->gpu;
        record->device = machine->gpu.facts;
        numa_binding_begin(&machine->binding, "", record->device.pci_bus_id, !request->no_bind);
    }
    machine->job.team = team_of_allowed_cores();
    record->host = describe_host(machine, &record->memory);
    return true;
}

void machine_close(Machine *machine) {
    numa_binding_end(&machine->binding);
}

bool default_sizes(const Machine *machine, bool sweep, List *sizes, Error *error) {
    Workload unit = workload_of(machine->job.pipeline, 1);
    size_t largest = sweep ? SWEEP_TO : DEFAULT_SIZE;
    largest = gpu_is_simulated ? SIMULATED_SIZE : largest;
    *sizes = (List){0};
    if (sweep) {
        for (size_t size = SWEEP_FROM; size <= largest; size *= 4) {
            sizes->values[sizes->count++] = size / unit.element_bytes;
        }
        return true;
    }
    size_t free_bytes = SIZE_MAX;
    if (machine->job.gpu && !gpu_free_memory(&free_bytes, error)) {
        return false;
    }
    size_t room = min_size(free_bytes, system_available_memory("")) / 2;
    while (largest > SWEEP_FROM &&
           largest / unit.element_bytes * (unit.input_bytes + unit.output_bytes) > room) {
        largest /= 2;
    }
    *sizes = list_of_one(largest / unit.element_bytes);
    return true;
}

bool list_devices(Arena *memory, Device **devices, size_t *count, bool *simulated, Error *error) {
    *simulated = gpu_is_simulated;
    if (!gpu_count(count, error)) {
        return false;
    }
    *devices = arena_allocate(memory, *count, sizeof(Device));
    if (!*devices) {
        return FAIL_NO_MEMORY(error);
    }
    for (size_t i = 0; i < *count; i++) {
        Gpu gpu;
        if (!gpu_describe(i, memory, &gpu, error)) {
            return false;
        }
        (*devices)[i] = gpu.facts;
    }
    return true;
}
