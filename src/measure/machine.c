#include "measure/machine.h"

#include "measure/runner.h"
#include "platform/process.h"
#include "platform/system.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SWEEP_FROM (4 * KIB)
#define SWEEP_TO GIB
#define SIMULATED_SIZE (4 * MIB) // The simulator checks logic, which needs no more.

#if defined(__SANITIZE_ADDRESS__)
#define BUILD MEMSTRAT_BUILD_TYPE " with sanitizers"
#elif defined(__OPTIMIZE__)
#define BUILD MEMSTRAT_BUILD_TYPE
#else
#define BUILD                                                                                      \
    (strcmp(MEMSTRAT_BUILD_TYPE, "Debug") == 0 ? "Debug" : MEMSTRAT_BUILD_TYPE ", unoptimised")
#endif

static Host describe_host(const Machine *machine, const struct utsname *system, const Host *known,
                          Arena *memory) {
    Label cpu = system_cpu_name("");
    Label release =
        label_of("%.30s %.65s %.30s", system->sysname, system->release, system->machine);
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    return (Host){
        .cpu = cpu.text[0] ? arena_string(memory, cpu.text) : NULL,
        .name = known->name,
        .cores = machine->job.threads,
        .threads = machine->job.threads,
        .build = BUILD,
        .rank = known->rank,
        .memory_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE),
        .system = arena_string(memory, release.text),
        .numa = machine->job.gpu ? arena_string(memory, machine->binding.outcome.text) : NULL,
        .numa_warning = machine->binding.warning,
        .launch_blocking = blocking && strtol(blocking, NULL, 10) != 0,
    };
}

bool machine_open(Machine *machine, const Request *request, Record *record, Error *error) {
    *machine = (Machine){.shape = shape_of(request->pipeline),
                         .monitor.other_processes = NAN,
                         .peaks = {NAN, NAN, NAN}};
    machine->job =
        (Job){.pipeline = request->pipeline, .shape = &machine->shape, .stop = request->stop};
    machine->job.fill = request->own ? own_data_fill : NULL;
    machine->job.fill_context = request->own;
    // Even a GPU that cannot start must be found again among many.
    struct utsname system = {0};
    uname(&system);
    record->host.name = arena_string(&record->memory, system.nodename);
    record->host.rank = request->rank;
    if (request_needs_gpu(request)) {
        if (!gpu_describe(request->device, &record->memory, &machine->gpu, error) ||
            !cuda_started(error, cudaSetDevice((int)request->device), "cudaSetDevice")) {
            return false;
        }
        machine->job.gpu = &machine->gpu;
        record->device = machine->gpu.facts;
        const BarrierMember *member = &request->member;
        numa_binding_begin(&machine->binding,
                           (NumaWish){"", numa_node_of("", record->device.pci_bus_id),
                                      !request->no_bind, member->sharer, member->sharers});
        monitor_open(&machine->monitor, &record->device);
    }
    process_close_at_exit();
    machine->job.threads = threads_started(pool_survey());
    machine->job.is_benchmark = machine->job.insists_on_threads = true;
    pool_keep_awake(!gpu_is_simulated);
    record->host = describe_host(machine, &system, &record->host, &record->memory);
    return true;
}

bool machine_start(Machine *machine, const Request *request, Record *record, Error *error) {
    machine->device_is_open = job_open_device(&machine->job, error);
    return machine->device_is_open &&
           (!request->member.barrier || !machine->job.gpu ||
            pcie_probe_neighbours(&machine->job, &request->member, record, error));
}

void machine_close(Machine *machine) {
    if (machine->device_is_open) {
        job_close_device(&machine->job);
    }
    monitor_close(&machine->monitor);
    pool_keep_awake(false);
    numa_binding_end(&machine->binding);
}

void machine_note_conditions(const Machine *machine, const Record *earlier, Record *record) {
    const Monitor *monitor = &machine->monitor;
    Conditions *conditions = &record->conditions;
    Throttling throttling = throttling_of(monitor->throttle_reasons);
    record->device.pcie = monitor->pcie;
    record->device.mig = monitor->mig;
    conditions->other_processes = monitor->other_processes;
    if (monitor->knows_throttling &&
        (!conditions->throttling || strcmp(conditions->throttling, throttling.text) != 0)) {
        conditions->throttling = arena_string(&record->memory, throttling.text);
    }
    if (earlier) {
        record->device.pcie = monitor->pcie.width ? monitor->pcie : earlier->device.pcie;
        conditions->other_processes =
            fmax(conditions->other_processes, earlier->conditions.other_processes);
        conditions->throttling =
            throttling.text[0] ? conditions->throttling : earlier->conditions.throttling;
    }
}

// At least one element, and a number that the pipeline takes; or 0 if no such number is found.
static size_t elements_in(const Machine *machine, size_t bytes) {
    if (machine->shape.own_lengths) {
        size_t count = 0;
        for (; count == 0 && bytes <= MAX_JOB_BYTES;
             bytes *= 2) { // An array may never be so small.
            count = shape_count_for(&machine->shape, bytes);
        }
        return count;
    }
    size_t multiple = machine->shape.multiple;
    return max_size(1, bytes / workload_of(machine->job.pipeline, 1).element_bytes / multiple) *
           multiple;
}

bool default_sizes(const Machine *machine, const Request *request, List *sizes, Error *error) {
    size_t largest = request->sweep_sizes ? SWEEP_TO : DEFAULT_SIZE;
    largest = gpu_is_simulated ? SIMULATED_SIZE : largest;
    *sizes = (List){0};
    if (elements_in(machine, largest) == 0) {
        return FAIL(error, ERROR_USAGE,
                    "found no count for which every array has a length; give %selements",
                    request->prefix);
    }
    for (size_t size = SWEEP_FROM; request->sweep_sizes && size <= largest; size *= 4) {
        sizes->values[sizes->count] = elements_in(machine, size);
        sizes->count +=
            sizes->count == 0 || sizes->values[sizes->count] > sizes->values[sizes->count - 1];
    }
    if (request->sweep_sizes) {
        return true;
    }
    size_t free_bytes = SIZE_MAX;
    if (machine->job.gpu && !gpu_free_memory(machine->job.gpu, &free_bytes, error)) {
        return false;
    }
    size_t room =
        min_size(free_bytes, system_available_memory("") / max_size(1, request->gpus_at_once)) / 2;
    while (largest > SWEEP_FROM &&
           shape_bytes(&machine->shape, CUT, elements_in(machine, largest)) > room) {
        largest /= 2;
    }
    *sizes = list_of_one(elements_in(machine, largest));
    return true;
}
