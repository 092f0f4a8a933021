#include "measure/reference.h"

#include "host/system.h"
#include "measure/matching.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_BYTES (192 * KIB)

static Arrays outputs_only(const Arrays *arrays) {
    Arrays outputs = {.count = arrays->count - arrays->inputs};
    for (size_t i = 0; i < outputs.count; i++) {
        outputs.element_size[i] = arrays->element_size[arrays->inputs + i];
        outputs.data[i] = arrays->data[arrays->inputs + i];
    }
    return outputs;
}

static void copy_outputs(const Arrays *to, size_t first, const Arrays *from, size_t count) {
    for (size_t i = 0; i < to->count; i++) {
        memcpy(to->data[i] + first * to->element_size[i], from->data[i],
               count * to->element_size[i]);
    }
}

static size_t block_length(const Reference *reference, size_t first) {
    return min_size(reference->block, reference->job.workload.elements - first);
}

static Arrays compute_block(const Reference *reference, size_t input_set, size_t first,
                            size_t worker) {
    const Job *job = &reference->job;
    size_t count = block_length(reference, first);
    char *scratch =
        reference->scratch + worker * arrays_packed_bytes(&job->shape, reference->block);
    Arrays block = arrays_packed(&job->shape, scratch, reference->block);
    fill_range(job, &block, first, count, input_set);
    memstrat_range range = job_range(job, &block, first, count);
    job->pipeline->expect(&range);
    return outputs_only(&block);
}

static size_t workers_for_blocks(const Reference *reference, size_t elements) {
    return min_size(reference->job.team.size, divide_up(elements, reference->block));
}

static void compute_kept(void *context, size_t worker, size_t workers) {
    const Reference *reference = context;
    size_t stride = workers * reference->block;
    for (size_t first = worker * reference->block; first < reference->kept; first += stride) {
        for (size_t set = 0; set < INPUT_SETS; set++) {
            Arrays outputs = compute_block(reference, set, first, worker);
            copy_outputs(&reference->outputs[set], first, &outputs, block_length(reference, first));
        }
    }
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

bool reference_open(Reference *reference, const Job *job, Error *error) {
    *reference = (Reference){.job = *job, .kept = job->workload.elements};
    size_t capacity = arrays_packed_capacity(&job->shape, BLOCK_BYTES);
    reference->block = min_size(job->workload.elements, max_size(64, capacity / 64 * 64));
    size_t available = system_available_memory("");
    if (job->pipeline->expect) {
        reference->kept = elements_to_keep(reference, available);
    }
    Arrays shape = outputs_only(&job->shape);
    size_t set_bytes = arrays_packed_bytes(&shape, reference->kept);
    if (INPUT_SETS * set_bytes > available) {
        return FAIL(error, ERROR_UNAVAILABLE,
                    "the reference needs %zu bytes of host memory; %zu are available",
                    INPUT_SETS * set_bytes, available);
    }
    size_t scratch_bytes = job->team.size * arrays_packed_bytes(&job->shape, reference->block);
    reference->scratch = aligned_alloc(256, scratch_bytes);
    reference->memory = malloc(INPUT_SETS * set_bytes + 1);
    if (!reference->scratch || !reference->memory) {
        return FAIL(error, ERROR_FAILED, "out of host memory for the reference (%s)",
                    format_bytes(scratch_bytes + INPUT_SETS * set_bytes).text);
    }
    memset(reference->scratch, 0, scratch_bytes);
    for (size_t set = 0; set < INPUT_SETS; set++) {
        reference->outputs[set] =
            arrays_packed(&shape, reference->memory + set * set_bytes, reference->kept);
    }
    if (job->pipeline->expect) {
        team_run(job->team, workers_for_blocks(reference, reference->kept), compute_kept,
                 reference);
    }
    return true;
}

void reference_adopt(Reference *reference, size_t input_set, const Arrays *host) {
    Arrays outputs = outputs_only(host);
    copy_outputs(&reference->outputs[input_set], 0, &outputs, reference->kept);
}

void reference_close(Reference *reference) {
    free(reference->scratch);
    free(reference->memory);
    *reference = (Reference){0};
}

typedef struct {
    const Reference *reference;
    size_t input_set;
    Arrays got;
    atomic_size_t first_bad_block;
} Check;

typedef struct {
    size_t element; // NO_MISMATCH if there is none.
    size_t output;
    const char *got;
    const char *expected;
} Mismatch;

static Mismatch check_block(const Check *check, size_t first, size_t worker) {
    const Reference *reference = check->reference;
    Arrays expected = first < reference->kept
                          ? arrays_from(&reference->outputs[check->input_set], first)
                          : compute_block(reference, check->input_set, first, worker);
    Arrays got = arrays_from(&check->got, first);
    Mismatch earliest = {.element = NO_MISMATCH};
    for (size_t i = 0; i < got.count; i++) {
        size_t size = got.element_size[i];
        size_t at = first_mismatch(reference->job.pipeline, i, got.data[i], expected.data[i],
                                   block_length(reference, first) * size);
        if (at != NO_MISMATCH && first + at / size < earliest.element) {
            earliest = (Mismatch){first + at / size, i, got.data[i] + at, expected.data[i] + at};
        }
    }
    return earliest;
}

static void check_share(void *context, size_t worker, size_t workers) {
    Check *check = context;
    const Reference *reference = check->reference;
    size_t end = reference->job.workload.elements;
    for (size_t first = worker * reference->block; first < end;
         first += workers * reference->block) {
        if (check_block(check, first, worker).element != NO_MISMATCH) {
            size_t seen = check->first_bad_block;
            while (first < seen &&
                   !atomic_compare_exchange_weak(&check->first_bad_block, &seen, first)) {
            }
            return;
        }
    }
}

static const char *hint_for(const Mismatch *mismatch, size_t size, int poison) {
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)mismatch->got[i] != poison) {
            return "the kernel may be launched on any range, so check that output i depends only "
                   "on "
                   "input i";
        }
    }
    return "that is the poison value, so this element was probably never written";
}

bool reference_check(const Reference *reference, size_t input_set, const Arrays *host,
                     Error *error) {
    const Job *job = &reference->job;
    Check check = {reference, input_set, outputs_only(host), NO_MISMATCH};
    team_run(job->team, workers_for_blocks(reference, job->workload.elements), check_share, &check);
    if (check.first_bad_block == NO_MISMATCH) {
        return true;
    }
    Mismatch bad = check_block(&check, check.first_bad_block, 0);
    if (bad.element == NO_MISMATCH) {
        return FAIL(error, ERROR_WRONG,
                    "the block at index %zu was wrong and then right: the output was still "
                    "arriving, or fill or expect does not repeat itself",
                    (size_t)check.first_bad_block);
    }
    memstrat_type type = job->pipeline->output_types[bad.output];
    return FAIL(error, ERROR_WRONG, "first bad index %zu of output %zu: got %s, %s %s; hint: %s",
                bad.element, bad.output, describe_value(type, bad.got).text,
                job->pipeline->expect ? "expected" : "explicit gave",
                describe_value(type, bad.expected).text,
                hint_for(&bad, value_size(type), poison_for(input_set)));
}

typedef struct {
    const Job *job;
    Arrays outputs;
    _Atomic uint64_t sum;
} Summing;

static void sum_share(void *context, size_t worker, size_t workers) {
    Summing *summing = context;
    Share share = share_of(summing->job->workload.elements, worker, workers);
    for (size_t i = 0; i < summing->outputs.count; i++) {
        size_t size = summing->outputs.element_size[i];
        summing->sum += (2 * i + 1) * checksum_of(summing->job->pipeline->output_types[i],
                                                  summing->outputs.data[i] + share.first * size,
                                                  share.first * size, share.count * size);
    }
}

uint64_t output_checksum(const Job *job, const Arrays *host) {
    Summing summing = {job, outputs_only(host), 0};
    team_run(job->team, workers_for_elements(job, job->workload.elements), sum_share, &summing);
    return summing.sum;
}
