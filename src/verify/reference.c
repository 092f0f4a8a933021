#include "verify/reference.h"

#include "engine/job.h"
#include "platform/system.h"

#include <stdlib.h>
#include <string.h>

#define BLOCK_BYTES (192 * KIB)

// Whether a block's outputs can be computed from that block's inputs alone.
static bool is_elementwise(const Job *job) {
    bool halo = false;
    for (size_t i = 0; i < job->shape->inputs; i++) {
        halo |= job->shape->arrays[i].halo > 0;
    }
    return !halo && !job->shape->uncut && !(job->shape->roles & ROLE_REDUCTION) &&
           !job->workload.host_every;
}

// Passes that only repeat a result are left out.
static void expect(const Job *job, const Arrays *part, size_t from, size_t to) {
    bool accumulates = job->shape->roles & (ROLE_IN_PLACE | ROLE_REDUCTION);
    memstrat_range range = job_range(job, part);
    for (range.step = accumulates || job->workload.steps > 1 ? from : to - 1;
         range.step < to && !job_is_stopped(job); range.step++) {
        job->pipeline->expect(&range);
    }
}

static Arrays compute_block(const Reference *reference, size_t input_set, size_t first,
                            size_t thread) {
    const Job *job = &reference->job;
    Arrays place = arrays_part(&reference->constants.arrays, first,
                               min_size(reference->block, job->workload.elements - first));
    Arrays block = arrays_packed(&place, reference->scratch +
                                             thread * packed_bytes(job->shape, reference->block));
    Filling filling = filling_for(reference->seed, input_set);
    fill_range(job, &block, &filling);
    expect(job, &block, 0, workload_launches(&job->workload));
    return block;
}

Arrays reference_block(const Reference *reference, size_t input_set, size_t first, size_t thread) {
    if (first >= reference->kept) {
        return compute_block(reference, input_set, first, thread);
    }
    return arrays_part(&reference->outputs[input_set].arrays, first,
                       min_size(reference->block, reference->kept - first));
}

size_t threads_for_blocks(const Reference *reference, size_t elements) {
    return min_size(reference->job.threads, divide_up(elements, reference->block));
}

static void compute_kept(void *context, size_t thread, size_t threads) {
    const Reference *reference = context;
    for (size_t first = thread * reference->block;
         first < reference->kept && !job_is_stopped(&reference->job);
         first += threads * reference->block) {
        for (size_t set = 0; set < INPUT_SETS; set++) {
            Arrays block = compute_block(reference, set, first, thread);
            Arrays kept = reference_block(reference, set, first, thread);
            Copies copies = arrays_copies(&kept, &block, DOWNLOADED);
            copies_by_memcpy(&copies);
        }
    }
}

typedef struct {
    const Reference *reference;
    Arrays whole;
    size_t from;
    size_t to;
} Sweeping;

static void sweep_blocks(void *context, size_t thread, size_t threads) {
    const Sweeping *sweeping = context;
    size_t block = sweeping->reference->block;
    for (size_t first = thread * block; first < sweeping->whole.count; first += threads * block) {
        Arrays part =
            arrays_part(&sweeping->whole, first, min_size(block, sweeping->whole.count - first));
        expect(&sweeping->reference->job, &part, sweeping->from, sweeping->to);
    }
}

// A reduction is added up by one thread, so that the strategies' combining is checked against none.
static bool sweep(void *context, size_t from, size_t to, Error *error) {
    Sweeping *sweeping = context;
    const Reference *reference = sweeping->reference;
    bool reduces = reference->job.shape->roles & ROLE_REDUCTION;
    sweeping->from = from;
    sweeping->to = to;
    pool_run(reduces ? 1 : threads_for_blocks(reference, reference->kept), sweep_blocks, sweeping);
    return job_may_go_on(&reference->job, error);
}

static bool run_whole(Sweeping *sweeping, Error *error) {
    reductions_start(&sweeping->whole);
    return job_take_turns(&sweeping->reference->job, &sweeping->whole,
                          (Turns){sweep, NULL, sweeping}, error);
}

static bool compute_whole(Reference *reference, Error *error) {
    const Job *job = &reference->job;
    OwnedArrays inputs;
    bool ok = arrays_allocate(&inputs, job, ROLE_IN, allocate_pageable, error);
    for (size_t set = 0; ok && set < INPUT_SETS; set++) {
        Arrays given = arrays_taking(inputs.arrays, &reference->constants.arrays, ROLE_CONSTANT);
        Sweeping sweeping = {reference,
                             arrays_taking(given, &reference->outputs[set].arrays, WRITTEN)};
        for (size_t trial = 0; ok && trial < reference->sums.trials[set]; trial++) {
            sums_fill(job, &sweeping.whole, reference->seed, set, trial);
            ok = run_whole(&sweeping, error);
            sums_note(&reference->sums, set, &sweeping.whole);
        }
        Filling filling = filling_for(reference->seed, set);
        filling.poison = 0;
        fill_arrays(job, &sweeping.whole, &filling);
        ok = ok && run_whole(&sweeping, error);
    }
    arrays_free(&inputs, error);
    return ok;
}

// As much as one more set of outputs and 256 MiB would hold, if the strategies can spare it.
static size_t elements_to_keep(const Reference *reference, size_t available) {
    const Workload *workload = &reference->job.workload;
    size_t spare = available - min_size(available, job_bytes(&reference->job) + 512 * MIB);
    size_t bytes = min_size(spare, workload->elements * workload->output_bytes + 256 * MIB);
    size_t fits = bytes / (INPUT_SETS * workload->output_bytes);
    if (fits >= workload->elements) {
        return workload->elements;
    }
    return spare < job_bytes(&reference->job) ? 0 : fits / reference->block * reference->block;
}

// Heavy work gets small blocks, so that a request to stop is seen soon.
static size_t block_for(const Job *job) {
    size_t capacity =
        max_size(1, packed_capacity(job->shape, BLOCK_BYTES / (1 + job->workload.work / 16384)));
    size_t granule = job->shape->uncut ? job->workload.elements : job_granule(job, capacity, 1);
    return min_size(job->workload.elements, max_size(1, capacity / granule) * granule);
}

static bool allocate(Reference *reference, bool by_blocks, Error *error) {
    const Job *job = &reference->job;
    Job kept = *job;
    kept.workload.elements = reference->kept;
    for (size_t set = 0; reference->kept > 0 && set < INPUT_SETS; set++) {
        if (!arrays_allocate(&reference->outputs[set], &kept, WRITTEN, allocate_pageable, error)) {
            return false;
        }
    }
    size_t scratch_bytes = by_blocks ? threads_for_blocks(reference, job->workload.elements) *
                                           packed_bytes(job->shape, reference->block)
                                     : 256;
    reference->scratch = aligned_alloc(256, scratch_bytes);
    if (!reference->scratch) {
        return FAIL_NO_MEMORY(error);
    }
    memset(reference->scratch, 0, scratch_bytes);
    return arrays_allocate(&reference->constants, job, ROLE_CONSTANT, allocate_pageable, error);
}

bool reference_open(Reference *reference, const Job *job, uint64_t seed, Error *error) {
    *reference = (Reference){
        .job = *job, .seed = seed, .block = block_for(job), .kept = job->workload.elements};
    bool by_blocks = job->pipeline->expect && is_elementwise(job);
    size_t available = system_available_memory("");
    if (by_blocks) {
        reference->kept = elements_to_keep(reference, available);
    }
    size_t bytes = INPUT_SETS * shape_bytes(job->shape, WRITTEN, reference->kept) +
                   (by_blocks ? 0 : job_bytes(job));
    if (bytes > available) {
        return FAIL(error, ERROR_UNAVAILABLE,
                    "the reference needs %zu bytes of host memory; %zu are available", bytes,
                    available);
    }
    if (!allocate(reference, by_blocks, error) || !sums_open(&reference->sums, job, error)) {
        return false;
    }
    Filling filling = filling_for(seed, SETUP_INPUTS);
    fill_constants(job, &reference->constants.arrays, &filling);
    if (by_blocks) {
        pool_run(threads_for_blocks(reference, reference->kept), compute_kept, reference);
    }
    return (by_blocks || !job->pipeline->expect || compute_whole(reference, error)) &&
           job_may_go_on(job, error);
}

void reference_adopt(Reference *reference, size_t input_set, const Arrays *host) {
    Copies copies = arrays_copies(&reference->outputs[input_set].arrays, host, WRITTEN);
    copies_by_memcpy(&copies);
}

void reference_close(Reference *reference) {
    Error none = {0}; // Freeing pageable memory cannot fail.
    free(reference->scratch);
    sums_close(&reference->sums);
    arrays_free(&reference->constants, &none);
    for (size_t set = 0; set < INPUT_SETS; set++) {
        arrays_free(&reference->outputs[set], &none);
    }
    *reference = (Reference){0};
}
