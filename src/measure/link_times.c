#include "measure/link_times.h"

#include "base/clock.h"
#include "engine/execution.h"
#include "engine/owned_arrays.h"
#include "engine/queues.h"
#include "platform/copies.h"
#include "platform/graph.h"
#include "platform/handles.h"
#include "platform/system.h"
#include "results/metrics.h"
#include "verify/inputs.h"

#include <math.h>

// Pinned and device arrays. Where the whole job does not fit they are a window, which is used as
// often as it takes to cover the job's bytes.
typedef struct {
    Job job;
    Filling filling;
    size_t fewest; // Elements of the launch that shows the latency.
    OwnedArrays host;
    OwnedArrays device; // Never more elements than on the host.
    Queues queues;
    cudaEvent_t start;
    cudaEvent_t end;
} Rig;

enum { UPLOADS = 1 << UPLOAD, KERNELS = 1 << KERNEL, DOWNLOADS = 1 << DOWNLOAD };
enum { UP_STREAM, DOWN_STREAM, STREAM_COUNT };

static Job window_of(const Job *job, size_t elements) {
    Job window = *job;
    size_t multiple = job->shape->multiple;
    window.workload.elements =
        job->shape->uncut
            ? job->workload.elements
            : min_size(job->workload.elements, max_size(1, elements / multiple) * multiple);
    return window;
}

// No query tells how much can be pinned, so this asks for less until it succeeds.
static bool pin_host_window(Rig *rig, Error *error) {
    for (size_t elements = packed_capacity(rig->job.shape, system_available_memory("") / 2);;
         elements /= 2) {
        Error why = {0};
        Job window = window_of(&rig->job, elements);
        if (arrays_allocate(&rig->host, &window, EVERY_ROLE, allocate_pinned, &why)) {
            return true;
        }
        arrays_free(&rig->host, &why);
        elements = min_size(elements, window.workload.elements);
        if (why.kind != ERROR_UNAVAILABLE || window.shape->uncut ||
            shape_bytes(window.shape, CUT, elements) <= MIB) {
            return error_pass_on(error, &why);
        }
    }
}

static bool rig_open(Rig *rig, const Job *job, uint64_t seed, Error *error) {
    *rig = (Rig){.job = *job, .filling = filling_for(seed, SETUP_INPUTS), .fewest = 1};
    rig->job.settings.device_memory = 0; // The cap is on strategies; these times are the machine's.
    if (!gpu_free_memory(job->gpu, &rig->job.free_device_bytes, error) ||
        !pin_host_window(rig, error)) {
        return false;
    }
    size_t room = packed_capacity(job->shape, job_device_budget(&rig->job) /
                                                  (job->gpu->facts.integrated ? 2 : 1));
    Job piece = window_of(job, min_size(rig->host.arrays.count, room));
    if (room < rig->host.arrays.count && job_bytes(&piece) < 48 * KIB) {
        return FAIL(error, ERROR_UNAVAILABLE, "too little device memory is free to time the link");
    }
    fill_constants(job, &rig->host.arrays, &rig->filling);
    return arrays_allocate(&rig->device, &piece, CUT, allocate_device, error) &&
           queues_create(&rig->queues, &rig->job, STREAM_COUNT, 1, true, error) &&
           queues_load(&rig->queues, &(Execution){.host = rig->host.arrays}, error) &&
           queue_open(&rig->queues, UP_STREAM, error) &&
           event_create(&rig->start, cudaEventDefault, error) &&
           event_create(&rig->end, cudaEventDefault, error);
}

static bool rig_close(Rig *rig, Error *error) {
    event_destroy(rig->end, error);
    event_destroy(rig->start, error);
    queues_destroy(&rig->queues, error);
    arrays_free(&rig->device, error);
    arrays_free(&rig->host, error);
    return error->kind == ERROR_NONE;
}

static Arrays leading(const Arrays *arrays, size_t offset, size_t count) {
    Arrays part = arrays_part(arrays, offset, count);
    part.first = 0;
    part.total = count;
    return part;
}

// Downloads have a stream of their own only beside nothing but uploads.
static bool queue(Rig *rig, unsigned stages, size_t elements, Error *error) {
    const cudaStream_t *streams = rig->queues.streams;
    size_t piece = rig->device.arrays.count;
    bool ok = true;
    for (size_t first = 0; ok && first < elements; first += piece) {
        size_t count = min_size(piece, elements - first);
        Arrays host =
            leading(&rig->host.arrays, first + count <= rig->host.arrays.count ? first : 0, count);
        Arrays device = leading(&rig->device.arrays, 0, count);
        Copies uploads = arrays_copies(&device, &host, UPLOADED);
        Copies downloads = arrays_copies(&host, &device, DOWNLOADED);
        rig->job.first = first;
        ok = job_may_go_on(&rig->job, error) &&
             (!(stages & UPLOADS) ||
              copy_each(&uploads, cudaMemcpyHostToDevice, 0, streams[UP_STREAM], error)) &&
             (!(stages & KERNELS) || queue_kernel(&rig->queues, UP_STREAM, &device, error)) &&
             (!(stages & DOWNLOADS) || copy_each(&downloads, cudaMemcpyDeviceToHost, 0,
                                                 streams[stages == (UPLOADS | DOWNLOADS)], error));
    }
    rig->job.first = 0;
    return ok;
}

// By the clock that times the strategies.
static bool time_by_clock(Rig *rig, unsigned stages, size_t elements, double *seconds,
                          Error *error) {
    int64_t start = clock_now();
    bool ok = queue(rig, stages, elements, error) &&
              CUDA_OK(error, cudaStreamSynchronize(rig->queues.streams[UP_STREAM])) &&
              (stages != (UPLOADS | DOWNLOADS) ||
               CUDA_OK(error, cudaStreamSynchronize(rig->queues.streams[DOWN_STREAM])));
    *seconds = seconds_since(start);
    return ok;
}

// A kernel goes ahead of the first event, so that the GPU is not waiting for the launch.
static bool time_by_events(Rig *rig, unsigned stages, size_t elements, double *seconds,
                           Error *error) {
    cudaStream_t stream = rig->queues.streams[UP_STREAM];
    Arrays ahead = leading(&rig->device.arrays, 0, min_size(elements, rig->device.arrays.count));
    return (stages != KERNELS || queue_steps(&rig->queues, UP_STREAM, &ahead, 0, 1, error)) &&
           CUDA_OK(error, cudaEventRecord(rig->start, stream)) &&
           queue(rig, stages, elements, error) &&
           CUDA_OK(error, cudaEventRecord(rig->end, stream)) &&
           event_seconds(rig->start, rig->end, seconds, error);
}

// Copies start, as a run does, from data that the host has just written.
static void rewrite(const Rig *rig) {
    fill_arrays(&rig->job, &rig->host.arrays, &rig->filling);
}

static bool sample_each(Rig *rig, double seconds[LINK_TIME_COUNT], Error *error) {
    size_t elements = rig->job.workload.elements;
    rewrite(rig);
    if (!time_by_clock(rig, UPLOADS, elements, &seconds[ALONE_UP], error) ||
        !time_by_events(rig, KERNELS, elements, &seconds[ALONE_KERNEL], error) ||
        !time_by_clock(rig, DOWNLOADS, elements, &seconds[ALONE_DOWN], error) ||
        !time_by_clock(rig, UPLOADS | KERNELS | DOWNLOADS,
                       window_of(&rig->job, rig->fewest).workload.elements, &seconds[LATENCY],
                       error)) {
        return false;
    }
    rewrite(rig);
    return time_by_clock(rig, UPLOADS | DOWNLOADS, elements, &seconds[DUPLEX], error);
}

typedef struct {
    Rig *rig;
    size_t elements;
} Piece;

static bool queue_piece(void *context, Error *error) {
    const Piece *piece = context;
    return queue(piece->rig, KERNELS, piece->elements, error);
}

// Many launches are quicker from a graph, and on a chunk that stays in the L2 cache. A strategy may
// do both, so the floor has to.
static bool time_cached_kernel(Rig *rig, double *seconds, Error *error) {
    const Job *job = &rig->job;
    bool cut = job_can_be_cut(job, &(Error){0});
    size_t in_cache =
        window_of(job, packed_capacity(job->shape, job->gpu->facts.l2_bytes / 2)).workload.elements;
    Piece piece = {rig, min_size(rig->device.arrays.count, cut ? in_cache : SIZE_MAX)};
    cudaStream_t stream = rig->queues.streams[UP_STREAM];
    cudaGraphExec_t graph = NULL;
    bool ok = time_by_events(rig, KERNELS, piece.elements, seconds, error) &&
              (!job->pipeline->replayable || !cut ||
               graph_record(&graph, stream, queue_piece, &piece, error));
    double replayed_s = INFINITY;
    ok = ok && (!graph || (CUDA_OK(error, cudaGraphLaunch(graph, stream)) &&
                           CUDA_OK(error, cudaEventRecord(rig->start, stream)) &&
                           CUDA_OK(error, cudaGraphLaunch(graph, stream)) &&
                           CUDA_OK(error, cudaEventRecord(rig->end, stream)) &&
                           event_seconds(rig->start, rig->end, &replayed_s, error)));
    graph_destroy(&graph, error);
    *seconds = fmin(*seconds, replayed_s) * (double)job->workload.elements / (double)piece.elements;
    return ok;
}

bool link_sample(const Job *job, const Request *request, LinkSamples *samples, Error *error) {
    const Sampling *sampling = &request->sampling;
    size_t most = sampling->repeats ? min_size(LINK_SAMPLES_A_ROUND,
                                               divide_up(sampling->repeats, sampling->rounds))
                                    : LINK_SAMPLES_A_ROUND;
    Rig rig;
    double seconds[LINK_TIME_COUNT] = {0};
    bool ok = rig_open(&rig, job, request->seed, error);
    rig.fewest = is_python_function(job) ? FEWEST_ROWS : rig.fewest;
    // The first launch also loads the kernel, so one set of samples is thrown away.
    ok = ok && sample_each(&rig, seconds, error) &&
         (samples->count > 0 || workload_launches(&job->workload) == 1 ||
          time_cached_kernel(&rig, &samples->best_kernel_s, error));
    int64_t start = clock_now();
    for (size_t taken = 0; ok && taken < most; taken++) {
        if (!sampling->repeats && taken >= 3 &&
            seconds_since(start) > sampling->budget_s / (double)sampling->rounds) {
            break;
        }
        ok = sample_each(&rig, seconds, error);
        for (LinkTime time = 0; time < LINK_TIME_COUNT; time++) {
            samples->seconds[time][samples->count] = seconds[time];
        }
        samples->count += ok;
    }
    // A cache still serves a good part of data that is up to twice its size.
    double resident = kernel_bytes(&job->workload) / (double)workload_launches(&job->workload) *
                      (double)rig.device.arrays.count / (double)job->workload.elements;
    samples->kernel_in_cache = resident <= 2 * (double)job->gpu->facts.l2_bytes;
    return rig_close(&rig, error);
}

double link_duplex_since(LinkSamples *samples, size_t first) {
    return median_of(samples->seconds[DUPLEX] + first, samples->count - first);
}

LinkTimes link_times_from(LinkSamples *samples, const Workload *workload) {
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
    times.upload_bytes_per_s = upload_bytes(workload) / samples->seconds[ALONE_UP][0];
    times.download_bytes_per_s = download_bytes(workload) / samples->seconds[ALONE_DOWN][0];
    times.best_kernel_s = fmin(samples->seconds[ALONE_KERNEL][0],
                               samples->best_kernel_s > 0 ? samples->best_kernel_s : INFINITY);
    times.kernel_in_cache = samples->kernel_in_cache;
    return times;
}

static bool median_by_events(Rig *rig, unsigned stages, double *median_s, Error *error) {
    double seconds[3] = {0};
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        if (stages == UPLOADS) {
            rewrite(rig);
        }
        if (!time_by_events(rig, stages, rig->job.workload.elements, &seconds[i], error)) {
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
    Rig rig;
    double upload_s = 0;
    bool ok = rig_open(&rig, job, seed, error) && median_by_events(&rig, UPLOADS, &upload_s, error);
    *work = 64;
    for (int step = 0; ok && step < 10 && *work != rig.job.workload.work; step++) {
        rig.job.workload.work = *work;
        double kernel_s = 0;
        ok = median_by_events(&rig, KERNELS, &kernel_s, error);
        *work = to_two_digits(fmin(MAX_WORK, fmax(1, (double)*work * upload_s / kernel_s)));
    }
    return rig_close(&rig, error);
}
