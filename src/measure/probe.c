#include "measure/probe.h"

#include "base/clock.h"
#include "base/median.h"
#include "measure/barrier.h"
#include "platform/copy_kernel.h"
#include "platform/handles.h"
#include "platform/memory.h"
#include "platform/system.h"

#include <math.h>

// Large enough to hide the call, and to have left the CPU's caches, where copy engines are slow.
#define PROBE_BYTES (gpu_is_simulated ? MIB : 256 * MIB)
#define PROBE_BUDGET_S 0.4
enum { PROBE_COPIES = 8, PROBE_LAUNCHES = 100, PAIR_COPIES = 3 };

typedef struct {
    Buffer host;
    Buffer device;
    cudaStream_t stream;
} Probe;

// No query tells how much can be pinned, so this asks for less until it succeeds.
static bool probe_open(Probe *probe, const Job *job, Error *error) {
    *probe = (Probe){0};
    size_t free_bytes = 0;
    if (!gpu_free_memory(job->gpu, &free_bytes, error)) {
        return false;
    }
    for (size_t bytes = max_size(
             4 * KIB, min_size(PROBE_BYTES, min_size(free_bytes, system_available_memory("")) / 4));
         ; bytes /= 4) {
        Error why = {0};
        if (pinned_allocate(&probe->host, bytes, job->gpu, job->threads, &why) &&
            device_allocate(&probe->device, bytes, &why)) {
            return stream_create(&probe->stream, error);
        }
        buffer_free(&probe->host, &why);
        if (why.kind != ERROR_UNAVAILABLE || bytes < 64 * KIB) {
            return error_pass_on(error, &why);
        }
    }
}

static bool probe_close(Probe *probe, Error *error) {
    stream_destroy(probe->stream, error);
    buffer_free(&probe->device, error);
    buffer_free(&probe->host, error);
    return error->kind == ERROR_NONE;
}

static bool time_copy(const Probe *probe, Lane lane, double *seconds, Error *error) {
    const Buffer *to = lane == UPLOAD ? &probe->device : &probe->host;
    const Buffer *from = lane == UPLOAD ? &probe->host : &probe->device;
    int64_t start = clock_now();
    bool ok = CUDA_OK(error, cudaMemcpyAsync(to->data, from->data, to->bytes,
                                             lane == UPLOAD ? cudaMemcpyHostToDevice
                                                            : cudaMemcpyDeviceToHost,
                                             probe->stream)) &&
              CUDA_OK(error, cudaStreamSynchronize(probe->stream));
    *seconds = seconds_since(start);
    return ok;
}

static bool time_launch(const Probe *probe, double *best_s, Error *error) {
    int64_t start = clock_now();
    bool ok = cuda_ok(error, (cudaError_t)copy_kernel_launch(&(CopyTask){0}, 1, probe->stream),
                      "kernel launch") &&
              CUDA_OK(error, cudaStreamSynchronize(probe->stream));
    *best_s = fmin(*best_s, seconds_since(start));
    return ok;
}

bool probe_link(const Job *job, Monitor *monitor, LinkRates *rates, Error *error) {
    Probe probe;
    LinkRates best = {0, 0, INFINITY};
    int64_t start = clock_now();
    bool ok = probe_open(&probe, job, error) && device_fill(&probe.device, 0, error);
    for (size_t i = 0; ok && (i == 0 || (i < PROBE_COPIES && !gpu_is_simulated &&
                                         seconds_since(start) < PROBE_BUDGET_S));
         i++) {
        double down_s = 0;
        double up_s = 0;
        ok = job_may_go_on(job, error) && time_copy(&probe, DOWNLOAD, &down_s, error) &&
             time_copy(&probe, UPLOAD, &up_s, error);
        best.upload_bytes_per_s = fmax(best.upload_bytes_per_s, (double)probe.host.bytes / up_s);
        best.download_bytes_per_s =
            fmax(best.download_bytes_per_s, (double)probe.host.bytes / down_s);
    }
    monitor_look(monitor);
    for (size_t i = 0; ok && i < (gpu_is_simulated ? 1 : PROBE_LAUNCHES); i++) {
        ok = time_launch(&probe, &best.launch_s, error);
    }
    *rates = ok ? best : *rates;
    return probe_close(&probe, error);
}

// Members that are not in the pair go straight on to wait at a later meeting.
static bool time_in_pair(const Probe *probe, const BarrierMember *member, size_t a, size_t b,
                         double *median_s, Error *error) {
    double seconds[PAIR_COPIES] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < PAIR_COPIES; i++) {
        uint64_t moment = 2 * ((a * MAX_LIST + b) * PAIR_COPIES + i) + 1;
        barrier_wait(member, moment);
        ok = time_copy(probe, UPLOAD, &seconds[i], error);
        barrier_wait(member, moment + 1);
    }
    *median_s = median_of(seconds, PAIR_COPIES);
    return ok;
}

bool probe_neighbours(const Job *job, const BarrierMember *member, Record *record, Error *error) {
    const List *devices = &member->barrier->devices;
    size_t own = member->index;
    double seconds[MAX_LIST] = {0};
    Probe probe;
    bool ok = probe_open(&probe, job, error);
    for (size_t other = 0; ok && other < devices->count; other++) {
        ok = time_in_pair(&probe, member, min_size(own, other), max_size(own, other),
                          &seconds[other], error);
    }
    record->neighbours = arena_allocate(&record->memory, devices->count, sizeof(Neighbour));
    for (size_t other = 0; ok && record->neighbours && other < devices->count; other++) {
        if (other != own) {
            record->neighbours[record->neighbour_count++] =
                (Neighbour){devices->values[other], seconds[other] / seconds[own]};
        }
    }
    return probe_close(&probe, error);
}
