#include "measure/pcie_timer.h"

#include "base/clock.h"
#include "engine/execution.h"
#include "platform/copies.h"
#include "platform/handles.h"
#include "platform/system.h"
#include "verify/inputs.h"
#include "verify/own_data.h"

#include <math.h>

enum { UP_STREAM, DOWN_STREAM, STREAM_COUNT };

Job pcie_window(const Job *job, size_t elements) {
    Job window = *job;
    size_t multiple = job->shape->multiple;
    window.workload.elements =
        job->shape->uncut
            ? job->workload.elements
            : min_size(job->workload.elements, max_size(1, elements / multiple) * multiple);
    return window;
}

// No query tells how much can be pinned, so this asks for less until it succeeds.
static bool pin_host_window(PcieTimer *timer, size_t min_bytes, Error *error) {
    for (size_t elements = packed_capacity(timer->job.shape, system_available_memory("") / 2);;
         elements /= 2) {
        Error why = {0};
        Job window = pcie_window(&timer->job, elements);
        if (arrays_allocate(&timer->host, &window, EVERY_ROLE, allocate_pinned, &why)) {
            return true;
        }
        arrays_free(&timer->host, &why);
        elements = min_size(elements, window.workload.elements);
        if (why.kind != ERROR_UNAVAILABLE || window.shape->uncut ||
            shape_bytes(window.shape, CUT, elements) <= min_bytes) {
            return error_pass_on(error, &why);
        }
    }
}

static bool set_up(PcieTimer *timer, size_t min_bytes, size_t streams, Error *error) {
    const Job *job = &timer->job;
    timer->job.settings.device_memory =
        0; // The cap is on strategies; these times are the machine's.
    if (!gpu_free_memory(job->gpu, &timer->job.free_device_bytes, error) ||
        !pin_host_window(timer, min_bytes, error)) {
        return false;
    }
    size_t room =
        packed_capacity(job->shape, job_device_budget(job) / (job->gpu->facts.integrated ? 2 : 1));
    Job piece = pcie_window(job, min_size(timer->host.arrays.count, room));
    if (room < timer->host.arrays.count && job_bytes(&piece) < 48 * KIB) {
        return FAIL(error, ERROR_UNAVAILABLE, "too little device memory is free to time PCIe");
    }
    fill_constants(job, &timer->host.arrays, &timer->filling);
    return arrays_allocate(&timer->device, &piece, CUT, allocate_device, error) &&
           queues_create(&timer->queues, job, streams, 1, true, error) &&
           queues_load(&timer->queues, &(Execution){.host = timer->host.arrays}, error) &&
           queues_begin(&timer->queues, error) &&
           event_create(&timer->start, cudaEventDefault, error) &&
           event_create(&timer->end, cudaEventDefault, error);
}

bool pcie_timer_open(PcieTimer *timer, const Job *job, uint64_t seed, Error *error) {
    *timer = (PcieTimer){.job = *job, .filling = filling_for(seed, SETUP_INPUTS)};
    return set_up(timer, MIB, STREAM_COUNT, error);
}

bool pcie_timer_open_bytes(PcieTimer *timer, const Job *job, size_t bytes, size_t min_bytes,
                           size_t streams, Error *error) {
    static const memstrat_pipeline no_kernel;
    static const Shape plain = {
        .arrays = {{ROLE_IN_PLACE, .size = 1}}, .count = 1, .roles = ROLE_IN_PLACE, .multiple = 1};
    *timer = (PcieTimer){.job = *job};
    timer->job.pipeline = &no_kernel;
    timer->job.shape = &plain;
    timer->job.workload = (Workload){.elements = bytes};
    return set_up(timer, min_bytes, streams, error);
}

bool pcie_timer_close(PcieTimer *timer, Error *error) {
    event_destroy(timer->end, error);
    event_destroy(timer->start, error);
    queues_destroy(&timer->queues, error);
    arrays_free(&timer->device, error);
    arrays_free(&timer->host, error);
    return error->kind == ERROR_NONE;
}

static Arrays leading(const Arrays *arrays, size_t offset, size_t count) {
    Arrays part = arrays_part(arrays, offset, count);
    part.first = 0;
    part.total = count;
    return part;
}

// Downloads have a stream of their own only beside nothing but uploads.
static bool queue(PcieTimer *timer, unsigned stages, size_t elements, Error *error) {
    const cudaStream_t *streams = timer->queues.streams;
    size_t piece = timer->device.arrays.count;
    bool ok = true;
    for (size_t first = 0; ok && first < elements; first += piece) {
        size_t count = min_size(piece, elements - first);
        Arrays host = leading(&timer->host.arrays,
                              first + count <= timer->host.arrays.count ? first : 0, count);
        Arrays device = leading(&timer->device.arrays, 0, count);
        Copies uploads = arrays_copies(&device, &host, UPLOADED);
        Copies downloads = arrays_copies(&host, &device, DOWNLOADED);
        timer->job.first = first;
        ok = job_may_go_on(&timer->job, error) &&
             (!(stages & UPLOADS) ||
              copy_each(&uploads, cudaMemcpyHostToDevice, 0, streams[UP_STREAM], error)) &&
             (!(stages & KERNELS) || launch_chunk(&timer->queues, UP_STREAM, &device, error)) &&
             (!(stages & DOWNLOADS) || copy_each(&downloads, cudaMemcpyDeviceToHost, 0,
                                                 streams[stages == (UPLOADS | DOWNLOADS)], error));
    }
    timer->job.first = 0;
    return ok;
}

bool pcie_timer_stop(const PcieTimer *timer, int64_t start, size_t streams, double *seconds,
                     Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < streams; i++) {
        ok = CUDA_OK(error, cudaStreamSynchronize(timer->queues.streams[i]));
    }
    *seconds = seconds_since(start);
    return ok;
}

bool pcie_time_by_clock(PcieTimer *timer, unsigned stages, size_t elements, double *seconds,
                        Error *error) {
    int64_t start = clock_now();
    return queue(timer, stages, elements, error) &&
           pcie_timer_stop(timer, start, stages == (UPLOADS | DOWNLOADS) ? STREAM_COUNT : 1,
                           seconds, error);
}

// A kernel goes ahead of the first event, so that the GPU is not waiting for the launch.
bool pcie_time_by_events(PcieTimer *timer, unsigned stages, size_t elements, double *seconds,
                         Error *error) {
    cudaStream_t stream = timer->queues.streams[UP_STREAM];
    Arrays ahead =
        leading(&timer->device.arrays, 0, min_size(elements, timer->device.arrays.count));
    return (stages != KERNELS || launch_steps(&timer->queues, UP_STREAM, &ahead, 0, 1, error)) &&
           CUDA_OK(error, cudaEventRecord(timer->start, stream)) &&
           queue(timer, stages, elements, error) &&
           CUDA_OK(error, cudaEventRecord(timer->end, stream)) &&
           event_seconds(timer->start, timer->end, seconds, error);
}

typedef struct {
    PcieTimer *timer;
    size_t elements;
} Piece;

static bool queue_piece(void *context, Error *error) {
    const Piece *piece = context;
    return queue(piece->timer, KERNELS, piece->elements, error);
}

// Many launches are quicker from a graph, and on a chunk that stays in the L2 cache. A strategy may
// do both, so the floor has to.
bool pcie_time_cached_kernel(PcieTimer *timer, double *seconds, Error *error) {
    const Job *job = &timer->job;
    bool cut = job_can_be_cut(job, &(Error){0});
    size_t fits = packed_capacity(job->shape, job->gpu->facts.l2_bytes / 2);
    size_t in_cache = pcie_window(job, max_size(fits, fewest_elements(job))).workload.elements;
    Piece piece = {timer, min_size(timer->device.arrays.count, cut ? in_cache : SIZE_MAX)};
    cudaStream_t stream = timer->queues.streams[UP_STREAM];
    cudaGraphExec_t graph = NULL;
    bool ok = pcie_time_by_events(timer, KERNELS, piece.elements, seconds, error) &&
              (!job->pipeline->replayable || !cut ||
               graph_record(&graph, stream, queue_piece, &piece, error));
    double replayed_s = INFINITY;
    ok = ok && (!graph || (CUDA_OK(error, cudaGraphLaunch(graph, stream)) &&
                           CUDA_OK(error, cudaEventRecord(timer->start, stream)) &&
                           CUDA_OK(error, cudaGraphLaunch(graph, stream)) &&
                           CUDA_OK(error, cudaEventRecord(timer->end, stream)) &&
                           event_seconds(timer->start, timer->end, &replayed_s, error)));
    graph_destroy(&graph, error);
    *seconds = fmin(*seconds, replayed_s) * (double)job->workload.elements / (double)piece.elements;
    return ok;
}
