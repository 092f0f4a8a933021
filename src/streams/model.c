#include "streams/model.h"

#include "base/clock.h"
#include "gpu/handles.h"
#include "streams/plan.h"

#include <math.h>

// Enough to reach the link's rate and to fill the GPU, yet about a millisecond's copying.
#define SAMPLE_BYTES (48 * MIB)

// These were found on PCIe 5. They only order the short list; trials have the last word.
#define QUEUED_SHARE 0.4 // Of a fixed cost, which was measured with a wait, that queued work pays.
#define PIECE_S 9e-6     // How long one piece of a paced download holds the link.
#define INTERFERENCE 0.2 // Upload time lost for each second of download beside it.
#define PACED_INTERFERENCE 0.1

typedef struct {
    const Job *job;
    const Arrays *host;
    Arrays device;
    cudaStream_t stream;
} Probe;

static bool queue_stage(const Probe *probe, Lane stage, size_t count, Error *error) {
    if (stage == KERNEL) {
        return job_launch(probe->job, &probe->device, 0, count, probe->stream, error);
    }
    Copies copies = stage == UPLOAD ? input_copies(&probe->device, probe->host, count)
                                    : output_copies(probe->host, &probe->device, count);
    return copy_each(&copies, stage == UPLOAD ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost,
                     probe->stream, error);
}

// The best of three for each stage, since noise only ever adds time.
static bool time_stages(const Probe *probe, size_t count, double best_s[LANE_COUNT], Error *error) {
    for (Lane stage = 0; stage < LANE_COUNT; stage++) {
        best_s[stage] = INFINITY;
        for (int trial = 0; trial < 3; trial++) {
            int64_t start = clock_now();
            if (!queue_stage(probe, stage, count, error) ||
                !CUDA_OK(error, cudaStreamSynchronize(probe->stream))) {
                return false;
            }
            best_s[stage] = fmin(best_s[stage], seconds_since(start));
        }
    }
    return true;
}

bool measure_stage_costs(const Job *job, const Arrays *host, StageCosts *costs, Error *error) {
    size_t room = min_size(SAMPLE_BYTES, job_device_budget(job));
    size_t count = min_size(job->workload.elements, arrays_packed_capacity(&job->shape, room));
    Probe probe = {.job = job, .host = host};
    Buffer memory = {0};
    double sample_s[LANE_COUNT] = {0};
    bool ok = buffer_allocate(&memory, DEVICE_MEMORY, arrays_packed_bytes(&job->shape, count),
                              job->gpu, job->team, error) &&
              stream_create(&probe.stream, error);
    if (ok) {
        probe.device = arrays_packed(&job->shape, memory.data, count);
        ok = time_stages(&probe, count, sample_s, error) &&
             time_stages(&probe, 1, costs->fixed_s, error);
    }
    for (Lane stage = 0; ok && stage < LANE_COUNT; stage++) {
        costs->per_element_s[stage] =
            fmax(0, sample_s[stage] - costs->fixed_s[stage]) / (double)count;
    }
    stream_destroy(probe.stream, error);
    buffer_free(&memory, error);
    return error->kind == ERROR_NONE;
}

size_t pacing_piece(const StageCosts *costs, const Workload *workload) {
    double bytes = PIECE_S / costs->per_element_s[DOWNLOAD] * (double)workload->output_bytes;
    return (size_t)1 << (int)fmin(22, fmax(16, round(log2(bytes))));
}

static double stage_seconds(const StageCosts *costs, const Plan *plan, const Workload *workload,
                            Lane stage, size_t count) {
    double seconds = costs->per_element_s[stage] * (double)count;
    if (stage == UPLOAD && plan->chunks > 1) {
        double overlap_s = fmin(seconds, costs->per_element_s[DOWNLOAD] * (double)count);
        seconds += overlap_s * (plan->download_piece ? PACED_INTERFERENCE : INTERFERENCE);
    }
    size_t calls = stage == DOWNLOAD && plan->download_piece
                       ? divide_up(count * workload->output_bytes, plan->download_piece)
                       : 1;
    return seconds + QUEUED_SHARE * costs->fixed_s[stage] * (double)calls;
}

// The three stages are a production line: a chunk enters each when it has left the one before, the
// engine is free, and its slot has been vacated.
double predict_seconds(const StageCosts *costs, const Plan *plan, const Workload *workload) {
    const double *fixed_s = costs->fixed_s;
    double issue_s = QUEUED_SHARE * (fixed_s[UPLOAD] + fixed_s[KERNEL] + fixed_s[DOWNLOAD]);
    double engine_free_s[LANE_COUNT] = {0};
    double slot_free_s[MAX_STREAMS] = {0};
    size_t slots = plan_slots(plan);
    for (size_t chunk = 0; chunk < plan->chunks; chunk++) {
        size_t count = plan_chunk_start(plan, workload->elements, chunk + 1) -
                       plan_chunk_start(plan, workload->elements, chunk);
        double now_s = fmax(issue_s * (double)chunk, slot_free_s[chunk % slots]);
        for (Lane stage = 0; stage < LANE_COUNT; stage++) {
            now_s = fmax(now_s, engine_free_s[stage]) +
                    stage_seconds(costs, plan, workload, stage, count);
            engine_free_s[stage] = now_s;
        }
        slot_free_s[chunk % slots] = now_s;
    }
    return engine_free_s[DOWNLOAD];
}
