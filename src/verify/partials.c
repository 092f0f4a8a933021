#include "verify/partials.h"

#include "engine/job.h"

#include <float.h>
#include <math.h>
#include <string.h>

// The threads of one warp that update a value without an atomic all read it before any writes it.
enum { WARP = 32, MAX_RUNS = 4 };

static size_t values_in(const Array *array) {
    return array->role == ROLE_REDUCTION ? array_bytes(array, 0) / value_size(array->type) : 0;
}

static void total_clear(Total *total) {
    reductions_start(&total->joined.arrays);
    for (size_t i = 0; i < MAX_ARRAYS; i++) {
        if (total->magnitudes[i].data) {
            memset(total->magnitudes[i].data, 0, total->magnitudes[i].bytes);
        }
    }
}

bool total_open(Total *total, const Job *job, Error *error) {
    *total = (Total){.job = job};
    bool ok = arrays_allocate(&total->joined, job, ROLE_REDUCTION, allocate_pageable, error);
    for (size_t i = 0; ok && i < job->shape->count; i++) {
        const Array *array = &job->shape->arrays[i];
        ok = values_in(array) == 0 || !is_floating(array->type) ||
             pageable_allocate(&total->magnitudes[i], values_in(array) * sizeof(double), error);
    }
    if (ok) {
        total_clear(total);
    }
    return ok;
}

void total_close(Total *total, Error *error) {
    arrays_free(&total->joined, error);
    for (size_t i = 0; i < MAX_ARRAYS; i++) {
        buffer_free(&total->magnitudes[i], error);
    }
}

void total_add(Total *total, const Arrays *partial) {
    const Shape *shape = total->job->shape;
    reductions_combine(total->job, &total->joined.arrays, partial);
    for (size_t i = 0; i < shape->count; i++) {
        const Array *array = &shape->arrays[i];
        double *magnitudes = (double *)total->magnitudes[i].data;
        for (size_t v = 0; magnitudes && v < values_in(array); v++) {
            double number = number_at(array->type, partial->data[i] + v * value_size(array->type));
            magnitudes[v] += isfinite(number) ? fabs(number) : 0;
        }
    }
}

// The share of its terms' magnitudes by which rounding can move a sum over so many elements.
static double rounding_share(const Job *job, const Array *array, size_t elements) {
    static const double steps[] = {[MEMSTRAT_FLOAT] = FLT_EPSILON,
                                   [MEMSTRAT_DOUBLE] = DBL_EPSILON,
                                   [MEMSTRAT_HALF] = 0x1p-10,
                                   [MEMSTRAT_BFLOAT16] = 0x1p-7};
    double terms = (double)elements * (double)divide_up(job->workload.element_bytes, 4) *
                   (double)workload_launches(&job->workload);
    return 2 * steps[array->type] * fmax(terms, WARP);
}

// Whether a sum overflows may depend on its order, but not if its terms are far from that.
static bool rounds_to(double got, double expected, double magnitude, double share,
                      const Array *array) {
    if (!isfinite(got) || !isfinite(expected)) {
        double largest = array->type == MEMSTRAT_HALF ? 0x1p15 : 0x1p127;
        return (!isfinite(got) && !isfinite(expected)) || magnitude > largest / WARP;
    }
    // An absolute tolerance that stands in for cancellation would hide faults on small values.
    Tolerance given = array->tolerance;
    return fabs(got - expected) <= (share + given.relative) * fmax(magnitude, fabs(expected)) +
                                       (given.relative > 0 ? 0 : given.absolute);
}

Mismatch total_mismatch(const Total *total, const Arrays *got, const Arrays *expected,
                        size_t elements, double most_share) {
    const Shape *shape = total->job->shape;
    for (size_t i = shape->inputs; i < shape->count; i++) {
        const Array *array = &shape->arrays[i];
        const double *magnitudes = (const double *)total->magnitudes[i].data;
        double share = fmin(most_share, rounding_share(total->job, array, elements));
        size_t size = value_size(array->type);
        for (size_t v = 0; v < values_in(array); v++) {
            const char *a = got->data[i] + v * size;
            const char *b = expected->data[i] + v * size;
            if (memcmp(a, b, size) != 0 &&
                !(magnitudes && rounds_to(number_at(array->type, a), number_at(array->type, b),
                                          magnitudes[v], share, array))) {
                return (Mismatch){v * size / array->size, i - shape->inputs, a, b};
            }
        }
    }
    return (Mismatch){.element = NO_MISMATCH};
}

typedef struct {
    Testbed *bed;
    Total total;
    OwnedArrays single; // The partial result of one element, from the identities.
    Finding *finding;
} PartialsAudit;

static void report(PartialsAudit *audit, Fault fault, const Mismatch *bad) {
    *audit->finding = (Finding){fault, audit->bed->job.shape->inputs + bad->output, bad->element};
}

static void copy_reductions(const Arrays *to, const Arrays *from) {
    Copies copies = arrays_copies(to, from, ROLE_REDUCTION);
    copies_by_memcpy(&copies);
}

static bool is_identity(const Array *array, const char *data) {
    bool same = true;
    for (size_t at = 0; same && at < array_bytes(array, 0); at++) {
        same =
            data[at] == (array->identity ? ((const char *)array->identity)[at % array->size] : 0);
    }
    return same;
}

// From twice its own result, a sum goes on to three times that, but a maximum stays where it is.
// An element that changed nothing must not change any other start either: there, `blank` is used.
// Returns whether it was.
static bool choose_start(PartialsAudit *audit, int blank) {
    const Job *job = &audit->bed->job;
    const Arrays *single = &audit->single.arrays;
    const Arrays *start = &audit->bed->other.arrays;
    bool used = false;
    copy_reductions(start, single);
    reductions_combine(job, start, single);
    for (size_t i = job->shape->inputs; i < job->shape->count; i++) {
        const Array *array = &job->shape->arrays[i];
        if (values_in(array) > 0 && array->type != MEMSTRAT_BYTES &&
            is_identity(array, single->data[i])) {
            memset(start->data[i], blank, array_bytes(array, 0));
            used = true;
        }
    }
    return used;
}

static bool try_joining(PartialsAudit *audit, Share element, Error *error) {
    static const int blanks[] = {0x7B, 0xFB, 0}; // As numbers: huge, hugely negative, and zero.
    Testbed *bed = audit->bed;
    const Arrays *other = &bed->other.arrays;
    if (!testbed_run(bed, element, 0, other, error)) {
        return false;
    }
    copy_reductions(&audit->single.arrays, other);
    bool again = true;
    for (size_t i = 0; again && i < COUNT_OF(blanks); i++) {
        again = choose_start(audit, blanks[i]);
        total_clear(&audit->total);
        total_add(&audit->total, other);
        total_add(&audit->total, &audit->single.arrays);
        if (!testbed_continue(bed, element, 0, other, error)) {
            return false;
        }
        Mismatch bad = total_mismatch(&audit->total, other, &audit->total.joined.arrays,
                                      element.count, INFINITY);
        if (bad.element != NO_MISMATCH) {
            size_t array = bed->job.shape->inputs + bad.output;
            const char *alone = audit->single.arrays.data[array] + (bad.got - other->data[array]);
            bool overwrites =
                memcmp(bad.got, alone, value_size(bed->job.shape->arrays[array].type)) == 0;
            report(audit, overwrites ? OVERWRITES_PARTIAL : FALSE_REDUCTION, &bad);
            break;
        }
    }
    return true;
}

// If one element alone gives the value that all of them gave together, the others were lost.
static bool blame_run(PartialsAudit *audit, Share run, const Mismatch *bad, Error *error) {
    Testbed *bed = audit->bed;
    const Shape *shape = bed->job.shape;
    size_t array = shape->inputs + bad->output;
    const char *alone =
        bed->other.arrays.data[array] + (bad->got - audit->single.arrays.data[array]);
    report(audit, CUT_MATTERS, bad);
    for (size_t at = run.first; at < run.first + run.count; at += shape->multiple) {
        if (!testbed_run(bed, (Share){at, shape->multiple}, 0, &bed->other.arrays, error)) {
            return false;
        }
        if (memcmp(alone, bad->got, value_size(shape->arrays[array].type)) == 0 &&
            !is_identity(&shape->arrays[array], bed->other.arrays.data[array])) {
            report(audit, LOSES_UPDATES, bad);
        }
    }
    return true;
}

static bool try_run(PartialsAudit *audit, Share run, Error *error) {
    Testbed *bed = audit->bed;
    size_t multiple = bed->job.shape->multiple;
    const Arrays *other = &bed->other.arrays;
    total_clear(&audit->total);
    for (size_t at = run.first; at < run.first + run.count; at += multiple) {
        if (!testbed_run(bed, (Share){at, multiple}, 0, other, error)) {
            return false;
        }
        total_add(&audit->total, other);
    }
    if (!testbed_run(bed, run, 0, other, error)) {
        return false;
    }
    copy_reductions(&audit->single.arrays, other);
    Mismatch bad = total_mismatch(&audit->total, &audit->single.arrays, &audit->total.joined.arrays,
                                  run.count, INFINITY);
    return bad.element == NO_MISMATCH || blame_run(audit, run, &bad, error);
}

bool audit_partials(Testbed *bed, const Spots *spots, size_t launches, Finding *finding,
                    Error *error) {
    size_t multiple = bed->job.shape->multiple;
    size_t count = bed->given.count;
    PartialsAudit audit = {bed, .finding = finding};
    bool ok = total_open(&audit.total, &bed->job, error) &&
              arrays_allocate(&audit.single, &bed->job, ROLE_REDUCTION, allocate_pageable, error);
    for (size_t i = 0; ok && !finding->fault && i < spots->count; i++) {
        ok = try_joining(&audit, (Share){spots->at[i], multiple}, error);
    }
    size_t length = min_size(count, min_size(WARP, max_size(2, launches)) * multiple);
    size_t runs = min_size(min_size(MAX_RUNS, spots->count), divide_up(launches, WARP));
    for (size_t i = 0; ok && !finding->fault && i < runs; i++) {
        size_t first = min_size(spots->at[i * spots->count / runs], count - length);
        ok = try_run(&audit, (Share){first, length}, error);
    }
    arrays_free(&audit.single, error);
    total_close(&audit.total, error);
    return ok;
}
