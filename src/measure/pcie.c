#include "measure/pcie.h"

#include "base/clock.h"
#include "base/median.h"
#include "measure/pcie_timer.h"
#include "platform/copy_kernel.h"
#include "platform/system.h"
#include "results/metrics.h"

#include <math.h>

// Large enough to hide the call, and to have left the CPU's caches, where copy engines are slow.
#define PROBE_BYTES (gpu_is_simulated ? MIB : 256 * MIB)
#define PROBE_BUDGET_S 0.4
enum { PROBE_COPIES = 8, PROBE_LAUNCHES = 100, PAIR_COPIES = 3 };

static bool open_probe(PcieTimer *timer, const Job *job, Error *error) {
    *timer = (PcieTimer){0};
    size_t room = 0;
    bool ok = gpu_free_memory(job->gpu, &room, error);
    room = min_size(room, system_available_memory("")) / 4;
    return ok && pcie_timer_open_bytes(timer, job, max_size(4 * KIB, min_size(PROBE_BYTES, room)),
                                       32 * KIB, 1, error);
}

static bool raise_peak(PcieTimer *timer, unsigned stage, double *bytes_per_s, Error *error) {
    size_t bytes = timer->device.arrays.count;
    double seconds = INFINITY;
    bool ok = pcie_time_by_clock(timer, stage, bytes, &seconds, error);
    *bytes_per_s = fmax(*bytes_per_s, (double)bytes / seconds);
    return ok;
}

bool pcie_probe_peaks(const Job *job, Monitor *monitor, PciePeaks *peaks, Error *error) {
    PcieTimer timer;
    PciePeaks best = {0, 0, INFINITY};
    int64_t start = clock_now();
    bool ok = open_probe(&timer, job, error) && device_fill(&timer.device.buffers[0], 0, error);
    for (size_t i = 0; ok && (i == 0 || (i < PROBE_COPIES && !gpu_is_simulated &&
                                         seconds_since(start) < PROBE_BUDGET_S));
         i++) {
        ok = raise_peak(&timer, DOWNLOADS, &best.download_bytes_per_s, error) &&
             raise_peak(&timer, UPLOADS, &best.upload_bytes_per_s, error);
    }
    monitor_look(monitor);
    for (size_t i = 0; ok && i < (gpu_is_simulated ? 1 : PROBE_LAUNCHES); i++) {
        double seconds = INFINITY;
        start = clock_now();
        ok = CUDA_OK_AS(error,
                        (cudaError_t)copy_kernel_launch(&(CopyTask){0}, 1, timer.queues.streams[0]),
                        "kernel launch") &&
             pcie_timer_stop(&timer, start, 1, &seconds, error);
        best.launch_s = fmin(best.launch_s, seconds);
    }
    *peaks = ok ? best : *peaks;
    return pcie_timer_close(&timer, error);
}

// Members that are not in the pair go straight on to wait at the barrier for a later pair.
static bool time_in_pair(PcieTimer *timer, const BarrierMember *member, size_t a, size_t b,
                         double *median_s, Error *error) {
    double seconds[PAIR_COPIES] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < PAIR_COPIES; i++) {
        uint64_t moment = 2 * ((a * MAX_LIST + b) * PAIR_COPIES + i) + 1;
        barrier_wait(member, moment);
        ok = pcie_time_by_clock(timer, UPLOADS, timer->device.arrays.count, &seconds[i], error);
        barrier_wait(member, moment + 1);
    }
    *median_s = median_of(seconds, PAIR_COPIES);
    return ok;
}

bool pcie_probe_neighbours(const Job *job, const BarrierMember *member, Record *record,
                           Error *error) {
    const List *devices = &member->barrier->devices;
    size_t own = member->index;
    double seconds[MAX_LIST] = {0};
    PcieTimer timer;
    bool ok = open_probe(&timer, job, error);
    for (size_t other = 0; ok && other < devices->count; other++) {
        ok = time_in_pair(&timer, member, min_size(own, other), max_size(own, other),
                          &seconds[other], error);
    }
    record->neighbours = arena_allocate(&record->memory, devices->count, sizeof(Neighbour));
    for (size_t other = 0; ok && record->neighbours && other < devices->count; other++) {
        if (other != own) {
            record->neighbours[record->neighbour_count++] =
                (Neighbour){devices->values[other], seconds[other] / seconds[own]};
        }
    }
    return pcie_timer_close(&timer, error);
}

// Copies start, as a run does, from data that the host has just written.
static void rewrite(const PcieTimer *timer) {
    fill_arrays(&timer->job, &timer->host.arrays, &timer->filling);
}

static bool sample_each(PcieTimer *timer, double seconds[PCIE_TIME_COUNT], Error *error) {
    const Job *job = &timer->job;
    size_t elements = job->workload.elements;
    size_t fewest = pcie_window(job, fewest_elements(job)).workload.elements;
    rewrite(timer);
    if (!pcie_time_by_clock(timer, UPLOADS, elements, &seconds[ALONE_UP], error) ||
        !pcie_time_by_events(timer, KERNELS, elements, &seconds[ALONE_KERNEL], error) ||
        !pcie_time_by_clock(timer, DOWNLOADS, elements, &seconds[ALONE_DOWN], error) ||
        !pcie_time_by_clock(timer, UPLOADS | KERNELS | DOWNLOADS, fewest, &seconds[LATENCY],
                            error)) {
        return false;
    }
    rewrite(timer);
    return pcie_time_by_clock(timer, UPLOADS | DOWNLOADS, elements, &seconds[DUPLEX], error);
}

bool pcie_sample(const Job *job, const Request *request, PcieSamples *samples, Error *error) {
    const Sampling *sampling = &request->sampling;
    size_t most = sampling->repeats ? min_size(PCIE_SAMPLES_A_ROUND,
                                               divide_up(sampling->repeats, sampling->rounds))
                                    : PCIE_SAMPLES_A_ROUND;
    PcieTimer timer;
    double seconds[PCIE_TIME_COUNT] = {0};
    bool ok = pcie_timer_open(&timer, job, request->seed, error);
    // The first launch also loads the kernel, so one set of samples is thrown away.
    ok = ok && sample_each(&timer, seconds, error) &&
         (samples->count > 0 || workload_launches(&job->workload) == 1 ||
          pcie_time_cached_kernel(&timer, &samples->best_kernel_s, error));
    int64_t start = clock_now();
    for (size_t taken = 0; ok && taken < most; taken++) {
        if (!sampling->repeats && taken >= 3 &&
            seconds_since(start) > sampling->budget_s / (double)sampling->rounds) {
            break;
        }
        ok = sample_each(&timer, seconds, error);
        for (PcieTime time = 0; time < PCIE_TIME_COUNT; time++) {
            samples->seconds[time][samples->count] = seconds[time];
        }
        samples->count += ok;
    }
    // A cache still serves a good part of data that is up to twice its size.
    double resident = kernel_bytes(&job->workload) / (double)workload_launches(&job->workload) *
                      (double)timer.device.arrays.count / (double)job->workload.elements;
    samples->kernel_in_cache = resident <= 2 * (double)job->gpu->facts.l2_bytes;
    return pcie_timer_close(&timer, error);
}

double pcie_duplex_since(PcieSamples *samples, size_t first) {
    return median_of(samples->seconds[DUPLEX] + first, samples->count - first);
}

LinkTimes pcie_times_from(PcieSamples *samples, const PciePeaks *peaks, const Workload *workload) {
    LinkTimes times = link_times_unmeasured();
    if (samples->count == 0) {
        return times;
    }
    times.upload_s = median_of(samples->seconds[ALONE_UP], samples->count);
    times.download_s = median_of(samples->seconds[ALONE_DOWN], samples->count);
    times.kernel_s = median_of(samples->seconds[ALONE_KERNEL], samples->count);
    times.duplex_s = median_of(samples->seconds[DUPLEX], samples->count);
    times.latency_s = median_of(samples->seconds[LATENCY], samples->count);
    // The samples are now sorted.
    times.upload_bytes_per_s =
        fmax(peaks->upload_bytes_per_s, upload_bytes(workload) / samples->seconds[ALONE_UP][0]);
    times.download_bytes_per_s = fmax(peaks->download_bytes_per_s,
                                      download_bytes(workload) / samples->seconds[ALONE_DOWN][0]);
    times.launch_s = peaks->launch_s;
    times.best_kernel_s = fmin(samples->seconds[ALONE_KERNEL][0],
                               samples->best_kernel_s > 0 ? samples->best_kernel_s : INFINITY);
    times.kernel_in_cache = samples->kernel_in_cache;
    return times;
}

static bool median_by_events(PcieTimer *timer, unsigned stages, double *median_s, Error *error) {
    double seconds[3] = {0};
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        if (stages == UPLOADS) {
            rewrite(timer);
        }
        if (!pcie_time_by_events(timer, stages, timer->job.workload.elements, &seconds[i], error)) {
            return false;
        }
    }
    *median_s = median_of(seconds, COUNT_OF(seconds));
    return true;
}

static size_t to_two_digits(double value) {
    double unit = pow(10, fmax(0, floor(log10(value)) - 1));
    return (size_t)(round(value / unit) * unit);
}

// The kernel's time tends to be proportional to the work, so scaling by the miss converges.
bool balance_work(const Job *job, uint64_t seed, size_t *work, Error *error) {
    PcieTimer timer;
    double upload_s = 0;
    bool ok = pcie_timer_open(&timer, job, seed, error) &&
              median_by_events(&timer, UPLOADS, &upload_s, error);
    *work = 64;
    for (int step = 0; ok && step < 10 && *work != timer.job.workload.work; step++) {
        timer.job.workload.work = *work;
        double kernel_s = 0;
        ok = median_by_events(&timer, KERNELS, &kernel_s, error);
        *work = to_two_digits(fmin(MAX_WORK, fmax(1, (double)*work * upload_s / kernel_s)));
    }
    return pcie_timer_close(&timer, error);
}
