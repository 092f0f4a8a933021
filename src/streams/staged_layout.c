#include "streams/staged_layout.h"

#include "staging/bounce_buffers.h"
#include "streams/route.h"

bool staged_takes_whole(const Job *job) {
    return job->shape->uncut || job_has_host_turns(job);
}

StagedCuts staged_cuts(const Job *job, size_t slot_elements, size_t elements) {
    size_t full = (elements - 1) / slot_elements;
    size_t rest = elements - full * slot_elements;
    size_t granule = job_granule(job, rest, 3);
    bool tapers = full > 0 && shape_bytes(job->shape, CUT, rest) >= WORTH_TAPERING;
    size_t larger = tapers ? rest * 2 / 3 / granule * granule : 0;
    return (StagedCuts){slot_elements, full + 1 + (larger > 0), elements - rest + larger, elements};
}

Share staged_chunk(const StagedCuts *cuts, size_t chunk) {
    if (chunk + 1 == cuts->chunks) {
        return (Share){cuts->last_start, cuts->elements - cuts->last_start};
    }
    size_t first = chunk * cuts->slot_elements;
    return (Share){first, min_size(cuts->slot_elements, cuts->last_start - first)};
}

size_t staged_slot_elements(const Job *job, size_t slot_bytes) {
    size_t elements = job->workload.elements;
    size_t capacity =
        max_size(packed_capacity(job->shape, slot_bytes),
                 round_up(divide_up(elements, MAX_STAGED_CHUNKS), job->shape->multiple));
    size_t granule = job_granule(job, capacity, 1);
    return capacity >= elements ? elements : capacity / granule * granule;
}

size_t staged_pinned_slots(const Tuning *tuning) {
    return min_size(tuning->chunks, SLOTS_A_STREAM * tuning->streams);
}

size_t staged_device_bytes(const Tuning *tuning) {
    return tuning->direct == DIRECT_ALL ? 0 : tuning->streams * tuning->slot;
}

Needs staged_needs(const Job *job, const Tuning *tuning) {
    if (staged_takes_whole(job)) {
        return (Needs){job_bytes(job) + queues_device_bytes(job, 1),
                       bounce_bytes_for(job_bytes(job))};
    }
    return (Needs){staged_device_bytes(tuning) + queues_device_bytes(job, tuning->streams),
                   staged_pinned_slots(tuning) * tuning->slot};
}

static size_t usual_feeders(const Job *job) {
    size_t asked = job->settings.tuning.threads;
    return asked ? min_size(asked, MAX_FEEDERS)
                 : min_size(min_size(job->threads, DEFAULT_FEEDERS),
                            divide_up(job_bytes(job), WORTH_A_FEEDER));
}

// The largest slot up to `most` that leaves three quarters of one for the two chunks at the end.
static size_t slot_up_to(const Job *job, size_t most) {
    size_t bytes = packed_bytes(job->shape, job->workload.elements);
    size_t full = divide_up(bytes + most / 4, max_size(1, most)) - 1;
    return bytes <= most ? bytes : bytes / (4 * full + 3) * 4;
}

static size_t usual_slot(const Job *job) {
    return slot_up_to(job, max_size(min_size(usual_feeders(job), DEFAULT_FEEDERS) * SLOT_A_FEEDER,
                                    job_bytes(job) > STAGED_SHORT_JOB ? WORTH_SENDING : 0));
}

static Tuning laid_out(const Job *job, Tuning tuning) {
    size_t slot_elements = staged_slot_elements(job, tuning.slot);
    tuning.slot = packed_bytes(job->shape, slot_elements);
    tuning.chunks = staged_cuts(job, slot_elements, job->workload.elements).chunks;
    tuning.streams = min_size(min_size(tuning.streams, tuning.chunks),
                              max_size(1, MAX_RING / SLOTS_A_STREAM / tuning.slot));
    return tuning;
}

// Where device memory is short, slots shrink to SMALLEST_SLOT, then streams go, then slots shrink.
Tuning staged_fit(const Job *job, Tuning tuning) {
    const Tuning *asked = &job->settings.tuning;
    tuning.threads = tuning.threads ? min_size(tuning.threads, MAX_FEEDERS) : usual_feeders(job);
    if (staged_takes_whole(job)) {
        return (Tuning){.copies = BY_ENGINE,
                        .direct = DIRECT_NONE,
                        .chunks = 1,
                        .streams = 1,
                        .threads = tuning.threads};
    }
    if (asked->copies && !asked->direct) {
        tuning.direct = tuning.direct == DIRECT_ALL ? DIRECT_NONE : tuning.direct;
    }
    tuning = route_fit(job, tuning);
    tuning.streams = tuning.copies == BY_ENGINE ? STREAMS_FOR_ENGINES : STREAMS_FOR_KERNELS;
    tuning.slot = tuning.slot ? tuning.slot : usual_slot(job);
    for (;;) {
        Tuning fitted = laid_out(job, tuning);
        bool may_shrink = !asked->slot && tuning.slot > 1;
        if (staged_needs(job, &fitted).device_bytes <= job_device_budget(job) ||
            (!may_shrink && tuning.streams == 1)) {
            return fitted;
        }
        if (may_shrink && (tuning.slot > SMALLEST_SLOT || tuning.streams == 1)) {
            tuning.slot /= 2;
        } else {
            tuning.streams--;
        }
    }
}

static void propose_short(const Job *job, Shortlist *list, Tuning by_kernel, Direct outputs) {
    if (job_bytes(job) > STAGED_ONE_CHUNK) {
        Tuning in_chunks = by_kernel;
        in_chunks.slot = slot_up_to(job, job_bytes(job) * 2 / 5);
        shortlist_add(list, job, in_chunks);
        shortlist_add(list, job, (Tuning){.direct = outputs, .slot = in_chunks.slot});
    }
    shortlist_add(list, job, by_kernel);
    shortlist_add(list, job, (Tuning){.direct = outputs});
    shortlist_add(list, job, (Tuning){.copies = BY_KERNEL, .direct = outputs});
    by_kernel.threads = divide_up(usual_feeders(job), 2);
    shortlist_add(list, job, by_kernel);
}

// All use every thread. Fewer can win a trial by a hair, and then fall far behind on a busy host.
static void propose_longer(const Job *job, Shortlist *list, Tuning by_kernel) {
    size_t slot = usual_slot(job);
    by_kernel.slot = slot_up_to(job, slot / 4);
    if (STREAMS_FOR_ENGINES * slot > job_device_budget(job)) {
        shortlist_add(list, job, by_kernel);
    }
    if (job_bytes(job) > STAGED_LONG_JOB) {
        shortlist_add(list, job,
                      (Tuning){.download_piece = route_has_time_to_pace(job) ? PACED_PIECE : 0});
        slot = slot_up_to(job, slot * 2 / 3);
    }
    shortlist_add(list, job, (Tuning){.slot = slot});
    shortlist_add(list, job, by_kernel);
}

void staged_propose(const Job *job, Shortlist *list) {
    bool once = workload_launches(&job->workload) == 1;
    Tuning by_kernel = {.copies = BY_KERNEL, .direct = once ? DIRECT_ALL : DIRECT_NONE};
    if (staged_takes_whole(job)) {
        shortlist_add(list, job, (Tuning){0});
    } else if (job_bytes(job) <= STAGED_SHORT_JOB) {
        propose_short(job, list, by_kernel, once ? DIRECT_OUTPUTS : DIRECT_NONE);
    } else {
        propose_longer(job, list, by_kernel);
    }
}
