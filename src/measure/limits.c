#include "measure/limits.h"

#include "base/clock.h"
#include "gpu/handles.h"
#include "host/system.h"
#include "measure/inputs.h"
#include "record/metrics.h"

#include <math.h>

// Pinned and device arrays. Where the whole job does not fit they are a window, which is used as
// often as it takes to cover the job's bytes.
typedef struct {
    Job job;
    Storage host;
    Storage device;
    size_t host_elements;
    size_t piece; // Elements on the device; never more than on the host.
    cudaStream_t up;
    cudaStream_t down;
    cudaEvent_t start;
    cudaEvent_t end;
} Rig;

enum { UPLOADS = 1 << UPLOAD, KERNELS = 1 << KERNEL, DOWNLOADS = 1 << DOWNLOAD };

// No query tells how much can be pinned, so this asks for less until it succeeds.
static bool pin_host_window(Rig *rig, Error *error) {
    const Job *job = &rig->job;
    size_t room = arrays_packed_capacity(&job->shape, system_available_memory("") / 2);
    rig->host_elements = max_size(1, min_size(job->workload.elements, room));
    for (;; rig->host_elements = divide_up(rig->host_elements, 2)) {
        Error why = {0};
        if (storage_allocate(&rig->host, job, PINNED_MEMORY, rig->host_elements, &why)) {
            return true;
        }
        storage_free(&rig->host, &why);
        if (why.kind != ERROR_UNAVAILABLE || rig->host_elements <= 64 * KIB) {
            return FAIL(error, why.kind, "%s", why.text);
        }
    }
}

static bool rig_open(Rig *rig, const Job *job, Error *error) {
    *rig = (Rig){.job = *job};
    rig->job.settings.device_memory = 0; // The cap is on strategies; the floor is the machine's.
    if (!gpu_free_memory(&rig->job.free_device_bytes, error) || !pin_host_window(rig, error)) {
        return false;
    }
    size_t room = job_device_budget(&rig->job) / (job->gpu->facts.integrated ? 2 : 1);
    rig->piece = min_size(rig->host_elements, arrays_packed_capacity(&job->shape, room));
    if (rig->piece < min_size(rig->host_elements, 4 * KIB)) {
        return FAIL(error, ERROR_UNAVAILABLE, "too little device memory is free to time the link");
    }
    return storage_allocate(&rig->device, job, DEVICE_MEMORY, rig->piece, error) &&
           stream_create(&rig->up, error) && stream_create(&rig->down, error) &&
           event_create(&rig->start, cudaEventDefault, error) &&
           event_create(&rig->end, cudaEventDefault, error);
}

static bool rig_close(Rig *rig, Error *error) {
    event_destroy(rig->end, error);
    event_destroy(rig->start, error);
    stream_destroy(rig->down, error);
    stream_destroy(rig->up, error);
    storage_free(&rig->device, error);
    storage_free(&rig->host, error);
    return error->kind == ERROR_NONE;
}

// Uploads and kernels go on `up`, and downloads on `down`.
static bool queue(const Rig *rig, unsigned stages, size_t elements, cudaStream_t down,
                  Error *error) {
    const Arrays *device = &rig->device.arrays;
    bool ok = true;
    for (size_t first = 0; ok && first < elements; first += rig->piece) {
        size_t count = min_size(rig->piece, elements - first);
        Arrays host =
            arrays_from(&rig->host.arrays, first + count <= rig->host_elements ? first : 0);
        Copies uploads = input_copies(device, &host, count);
        Copies downloads = output_copies(&host, device, count);
        ok = (!(stages & UPLOADS) || copy_each(&uploads, cudaMemcpyHostToDevice, rig->up, error)) &&
             (!(stages & KERNELS) || job_launch(&rig->job, device, first, count, rig->up, error)) &&
             (!(stages & DOWNLOADS) || copy_each(&downloads, cudaMemcpyDeviceToHost, down, error));
    }
    return ok;
}

// By the clock that times the strategies.
static bool time_by_clock(const Rig *rig, unsigned stages, size_t elements, double *seconds,
                          Error *error) {
    bool duplex = stages == (UPLOADS | DOWNLOADS);
    int64_t start = clock_now();
    bool ok = queue(rig, stages, elements, duplex ? rig->down : rig->up, error) &&
              CUDA_OK(error, cudaStreamSynchronize(rig->up)) &&
              (!duplex || CUDA_OK(error, cudaStreamSynchronize(rig->down)));
    *seconds = seconds_since(start);
    return ok;
}

// A kernel goes ahead of the first event, so that the GPU is not waiting for the launch.
static bool time_by_events(const Rig *rig, unsigned stages, double *seconds, Error *error) {
    return (stages != KERNELS || queue(rig, stages, rig->piece, rig->up, error)) &&
           CUDA_OK(error, cudaEventRecord(rig->start, rig->up)) &&
           queue(rig, stages, rig->job.workload.elements, rig->up, error) &&
           CUDA_OK(error, cudaEventRecord(rig->end, rig->up)) &&
           event_seconds(rig->start, rig->end, seconds, error);
}

// Copies start, as a run does, from data that the host has just written.
static void rewrite(const Rig *rig) {
    fill_and_poison(&rig->job, &rig->host.arrays, rig->host_elements, SETUP_INPUTS,
                    poison_for(SETUP_INPUTS));
}

static bool sample_each(const Rig *rig, double seconds[LIMIT_COUNT], Error *error) {
    size_t elements = rig->job.workload.elements;
    rewrite(rig);
    if (!time_by_clock(rig, UPLOADS, elements, &seconds[ALONE_UP], error) ||
        !time_by_events(rig, KERNELS, &seconds[ALONE_KERNEL], error) ||
        !time_by_clock(rig, DOWNLOADS, elements, &seconds[ALONE_DOWN], error) ||
        !time_by_clock(rig, UPLOADS | KERNELS | DOWNLOADS, 1, &seconds[LATENCY], error)) {
        return false;
    }
    rewrite(rig);
    return time_by_clock(rig, UPLOADS | DOWNLOADS, elements, &seconds[DUPLEX], error);
}

bool limits_sample(const Job *job, const Sampling *sampling, LimitSamples *samples, Error *error) {
    size_t most = LIMIT_SAMPLES_A_ROUND;
    if (sampling->repeats) {
        most = min_size(most, divide_up(sampling->repeats, sampling->rounds));
    }
    Rig rig;
    double seconds[LIMIT_COUNT] = {0};
    // The first launch also loads the kernel, so one set of samples is thrown away.
    bool ok = rig_open(&rig, job, error) && sample_each(&rig, seconds, error);
    int64_t start = clock_now();
    for (size_t taken = 0; ok && taken < most; taken++) {
        if (!sampling->repeats && taken >= 3 &&
            seconds_since(start) > sampling->budget_s / (double)sampling->rounds) {
            break;
        }
        ok = sample_each(&rig, seconds, error);
        for (Limit limit = 0; limit < LIMIT_COUNT; limit++) {
            samples->seconds[limit][samples->count] = seconds[limit];
        }
        samples->count += ok;
    }
    // A cache still serves a good part of data that is up to twice its size.
    double resident = kernel_bytes(&job->workload) / (double)job->workload.passes *
                      (double)rig.piece / (double)job->workload.elements;
    samples->kernel_in_cache = resident <= 2 * (double)job->gpu->facts.l2_bytes;
    return rig_close(&rig, error);
}

Limits limits_from(LimitSamples *samples) {
    return (Limits){
        .upload_s = median_of(samples->seconds[ALONE_UP], samples->count),
        .download_s = median_of(samples->seconds[ALONE_DOWN], samples->count),
        .kernel_s = median_of(samples->seconds[ALONE_KERNEL], samples->count),
        .duplex_s = median_of(samples->seconds[DUPLEX], samples->count),
        .latency_s = median_of(samples->seconds[LATENCY], samples->count),
        .kernel_in_cache = samples->count > 0 && samples->kernel_in_cache,
    };
}

static bool median_by_events(const Rig *rig, unsigned stages, double *median_s, Error *error) {
    double seconds[3] = {0};
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        if (stages == UPLOADS) {
            rewrite(rig);
        }
        if (!time_by_events(rig, stages, &seconds[i], error)) {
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
bool balance_work(const Job *job, size_t *work, Error *error) {
    Rig rig;
    double upload_s = 0;
    bool ok = rig_open(&rig, job, error) && median_by_events(&rig, UPLOADS, &upload_s, error);
    *work = 64;
    for (int step = 0; ok && step < 10 && *work != rig.job.workload.work; step++) {
        rig.job.workload.work = *work;
        double kernel_s = 0;
        ok = median_by_events(&rig, KERNELS, &kernel_s, error);
        *work = to_two_digits(fmin(MAX_WORK, fmax(1, (double)*work * upload_s / kernel_s)));
    }
    return rig_close(&rig, error);
}
