#include "verify/reference.h"

#include "platform/process.h"

#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>

static bool is_poison(const Job *job, size_t output, const char *value, int poison) {
    bool all = true;
    for (size_t i = 0; i < value_size(job->pipeline->output_types[output]); i++) {
        all &= (unsigned char)value[i] == poison;
    }
    return all;
}

typedef struct {
    const Reference *reference;
    size_t input_set;
    const Arrays *got;
    atomic_size_t first_bad_block;
} Check;

static Mismatch check_block(const Check *check, size_t first, size_t thread) {
    Arrays expected = reference_block(check->reference, check->input_set, first, thread);
    Arrays got = arrays_part(check->got, first, expected.count);
    const Shape *shape = got.shape;
    Mismatch bad = find_mismatch(&check->reference->job, &got, &expected, DOWNLOADED);
    for (size_t i = shape->inputs; first == 0 && i < shape->count; i++) {
        const Array *array = &shape->arrays[i];
        size_t at = array->role == ROLE_REDUCTION
                        ? sums_mismatch(&check->reference->sums, check->input_set, array,
                                        got.data[i], expected.data[i], array_bytes(array, 0))
                        : NO_MISMATCH;
        if (at != NO_MISMATCH && at / array->size < bad.element) {
            bad = (Mismatch){at / array->size, i - shape->inputs, got.data[i] + at,
                             expected.data[i] + at};
        }
    }
    return bad;
}

static void check_share(void *context, size_t thread, size_t threads) {
    Check *check = context;
    const Reference *reference = check->reference;
    for (size_t first = thread * reference->block;
         first < check->got->count && !job_is_stopped(&reference->job);
         first += threads * reference->block) {
        if (check_block(check, first, thread).element != NO_MISMATCH) {
            size_t seen = check->first_bad_block;
            while (first < seen &&
                   !atomic_compare_exchange_weak(&check->first_bad_block, &seen, first)) {
            }
            return;
        }
    }
}

static const char *hint_for(const Job *job, const Mismatch *bad, int poison) {
    if (is_poison(job, bad->output, bad->got, poison)) {
        return "outputs are filled with that value before a run, so this element was probably "
               "never written";
    }
    if (job->shape->arrays[job->shape->inputs + bad->output].role == ROLE_REDUCTION) {
        return "check that the partial results combine rightly; a sum of floats needs a tolerance, "
               "as its order varies";
    }
    return job->pipeline->expect ? "check that the kernel and the host function agree; if they "
                                   "only round differently, give a tolerance"
                                 : "the kernel may be launched on any range, so check that output "
                                   "i depends only on input i";
}

bool reference_check(const Reference *reference, size_t input_set, const Arrays *host,
                     Error *error) {
    const Job *job = &reference->job;
    Check check = {reference, input_set, host, NO_MISMATCH};
    pool_run(threads_for_blocks(reference, host->count), check_share, &check);
    if (process_is_closed()) { // Every run comes by here, so an exit waits for one at most.
        return FAIL(error, ERROR_STOPPED, "the process is exiting");
    }
    if (job_is_stopped(job) || check.first_bad_block == NO_MISMATCH) {
        return job_may_go_on(job, error);
    }
    Mismatch bad = check_block(&check, check.first_bad_block, 0);
    if (bad.element == NO_MISMATCH) {
        return FAIL(error, ERROR_WRONG,
                    "the block at index %zu was wrong and then right: the output was still "
                    "arriving, or fill or expect does not repeat itself",
                    (size_t)check.first_bad_block);
    }
    if (is_python_function(job)) {
        return blame_function(job, input_set, &bad, CHANGES_WHEN_CUT, error);
    }
    const Array *output = &job->shape->arrays[job->shape->inputs + bad.output];
    return FAIL(error, ERROR_WRONG, "first bad index %zu of %s: got %s, %s %s; hint: %s",
                bad.element, array_label(job->shape, output->index).text,
                describe_value(output, bad.got).text,
                job->pipeline->expect ? "expected" : "explicit gave",
                describe_value(output, bad.expected).text,
                hint_for(job, &bad, filling_for(reference->seed, input_set).poison));
}

typedef struct {
    const Arrays *host;
    _Atomic uint64_t sum;
} Summing;

static void sum_share(void *context, size_t thread, size_t threads) {
    Summing *summing = context;
    const Shape *shape = summing->host->shape;
    for (size_t i = shape->inputs; i < shape->count; i++) {
        const Array *array = &shape->arrays[i];
        bool rounds = array->role == ROLE_REDUCTION && is_floating(array->type);
        Share share = share_of(rounds ? 0 : array_bytes(array, summing->host->count) / array->size,
                               64, thread, threads);
        size_t offset = share.first * array->size;
        summing->sum += (2 * (i - shape->inputs) + 1) *
                        checksum_of(array->type, summing->host->data[i] + offset, offset,
                                    share.count * array->size);
    }
}

uint64_t output_checksum(const Job *job, const Arrays *host) {
    Summing summing = {host, 0};
    pool_run(workers_for_elements(job, host->count), sum_share, &summing);
    return summing.sum;
}

// The array's own type does not tell the size of a short integer.
static Label value_at(const OwnData *own, size_t index, const char *data, size_t offset) {
    Integers integers = own->integers[index];
    if (integers.size == 0) {
        return describe_value(&own->shape.arrays[index], data + offset);
    }
    uint64_t bits = 0;
    memcpy(&bits, data + offset / integers.size * integers.size, integers.size);
    uint64_t sign = (uint64_t)1 << (CHAR_BIT * integers.size - 1);
    return integers.are_signed ? label_of("%" PRId64, (int64_t)((bits ^ sign) - sign))
                               : label_of("%" PRIu64, bits);
}

bool reference_is_as_expected(const Reference *reference, Error *error) {
    const OwnData *own = own_data_of(&reference->job);
    const Arrays *outputs = &reference->outputs[0].arrays;
    for (size_t i = 0; own && i < own->shape.count; i++) {
        const Array *array = &own->shape.arrays[i];
        const OwnArray *right = &own->expected[i];
        size_t at = right->data ? sums_mismatch(&reference->sums, 0, array, outputs->data[i],
                                                right->data, right->bytes)
                                : NO_MISMATCH;
        if (at == NO_MISMATCH) {
            continue;
        }
        size_t each = own->integers[i].size ? own->integers[i].size : value_size(array->type);
        Label within = label_of(", at byte %zu of that element", at % array->size / each * each);
        return FAIL(
            error, ERROR_WRONG,
            "%s is not as expected, first at index %zu%s: got %s, expected %s; hint: the "
            "kernel gives that with plain copies, so check it and its declarations%s",
            own_data_name(own, own->expected, i).text, at / array->size,
            each < array->size ? within.text : "", value_at(own, i, outputs->data[i], at).text,
            value_at(own, i, right->data, at).text,
            is_floating(array->type) ? "; if it only rounds differently, give a tolerance" : "");
    }
    return true;
}
