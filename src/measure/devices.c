#include "measure/measure.h"

#include "platform/device.h"
#include "platform/monitor.h"
#include "platform/numa.h"
#include "platform/system.h"
#include "results/metrics.h"
#include "results/series.h"
#include "results/summary.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// All must make the same number of runs, so none can stop when its own interval is tight.
enum { REPEATS_TOGETHER = 15 };

typedef struct {
    Request request;
    Record *alone;
    Error *error;
    Record record;
    pthread_t thread;
    bool started;
} Participant;

static void *take_part(void *context) {
    Participant *participant = context;
    measure(&participant->request, &participant->record, participant->error);
    barrier_leave(&participant->request.member);
    return NULL;
}

static void merge_case(Case *alone, const Case *together, Arena *memory) {
    for (Result *result = alone->results; result < alone->results + alone->result_count; result++) {
        const Result *other = case_result(together, result->strategy);
        if (result->status != STATUS_OK || !other) {
            continue;
        }
        result->together_s = other->time.median;
        result->together_reason = other->reason ? arena_string(memory, other->reason) : NULL;
        if (result_is_bad(other)) {
            *result = result_unmeasured(
                result->strategy, other->status,
                arena_string(memory, label_of("beside the other GPUs: %s", other->reason).text));
        }
    }
}

static void merge(const Participant *participant, size_t gpus) {
    Record *alone = participant->alone;
    const Record *together = &participant->record;
    alone->together = gpus;
    alone->partial |= participant->error->kind != ERROR_NONE;
    alone->neighbours =
        arena_allocate(&alone->memory, together->neighbour_count, sizeof(Neighbour));
    for (; alone->neighbours && alone->neighbour_count < together->neighbour_count;
         alone->neighbour_count++) {
        alone->neighbours[alone->neighbour_count] = together->neighbours[alone->neighbour_count];
    }
    for (size_t c = 0, next = 0; c < alone->case_count && next < together->case_count; c++) {
        if (compare_cases(&alone->cases[c], &together->cases[next]) == 0) {
            merge_case(&alone->cases[c], &together->cases[next++], &alone->memory);
        }
    }
    if (alone->memory.failed) {
        error_set(participant->error, ERROR_FAILED, "out of host memory");
    }
}

static int node_of(const Participant *participant) {
    const char *bus = participant->alone->device.pci_bus_id;
    return bus ? numa_node_of("", bus) : -1;
}

static void invite(Participant *all, size_t index, Barrier *barrier, const Request *request,
                   size_t host_bytes) {
    Request *own = &all[index].request;
    *own = *request;
    own->device = barrier->devices.values[index];
    own->trace = false;
    own->sampling.repeats =
        request->sampling.repeats ? request->sampling.repeats : REPEATS_TOGETHER;
    own->on_progress = index == 0 ? request->on_progress : NULL;
    own->on_case = NULL;
    own->earlier = NULL;
    own->member =
        (BarrierMember){barrier, index, all[index].alone, .host_bytes = max_size(1, host_bytes)};
    for (size_t other = 0; other < barrier->devices.count; other++) {
        bool shares = node_of(&all[other]) == node_of(&all[index]);
        own->member.sharer += shares && other < index;
        own->member.sharers += shares;
    }
}

// A GPU that could not be measured alone is left out.
static void measure_together(const Request *request, const List *devices, Record *records,
                             Error *errors) {
    Barrier barrier = {.stop = request->stop};
    Participant *all = calloc(MAX_LIST, sizeof *all);
    if (!all) {
        error_set(&errors[0], ERROR_FAILED, "out of host memory");
        return;
    }
    for (size_t i = 0; i < devices->count; i++) {
        if (errors[i].kind == ERROR_NONE) {
            all[barrier.devices.count] = (Participant){.alone = &records[i], .error = &errors[i]};
            barrier.devices.values[barrier.devices.count++] = devices->values[i];
        }
    }
    size_t count = barrier.devices.count;
    size_t available = system_available_memory("");
    for (size_t i = 0; i < count; i++) {
        invite(all, i, &barrier, request, available / count);
        int code = pthread_create(&all[i].thread, NULL, take_part, &all[i]);
        all[i].started = code == 0;
        if (code != 0) {
            error_set(all[i].error, ERROR_FAILED, "could not start a thread: %s", strerror(code));
            barrier_leave(&all[i].request.member);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (all[i].started) {
            pthread_join(all[i].thread, NULL);
        }
        merge(&all[i], count);
        record_free(&all[i].record);
    }
    free(all);
}

// The first GPU's default size goes for the others too, so that all do the same.
static void adopt_sizes(Request *request, const Record *record) {
    List *sizes = &request->axes[AXIS_ELEMENTS];
    if (sizes->count == 0 && !request->sweep_sizes && record->case_count > 0) {
        *sizes = list_of_one(record->cases[0].workload.elements);
    }
}

void measure_devices(const Request *request, const List *devices, bool together, Record *records,
                     Error *errors) {
    Request each = *request;
    each.gpus_at_once = together ? devices->count : 1;
    for (size_t i = 0; i < devices->count; i++) {
        if (i > 0 && (errors[i - 1].kind == ERROR_STOPPED || errors[i - 1].kind == ERROR_USAGE)) {
            errors[i] = errors[i - 1];
            together = false;
            continue;
        }
        each.device = devices->values[i];
        together &= measure(&each, &records[i], &errors[i]) || errors[i].kind != ERROR_STOPPED;
        adopt_sizes(&each, &records[i]);
    }
    if (together) {
        measure_together(&each, devices, records, errors);
    }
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
        Monitor monitor;
        monitor_open(&monitor, &gpu.facts);
        monitor_look(&monitor);
        (*devices)[i] = gpu.facts;
        (*devices)[i].pcie = monitor.pcie;
        (*devices)[i].mig = monitor.mig;
        monitor_close(&monitor);
    }
    return true;
}
