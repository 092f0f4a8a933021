#include "verify/audit.h"

#include "platform/system.h"

#include <math.h>
#include <string.h>

// Each range costs its launches, and the copies of the reductions.
enum { MAX_LAUNCHES = 1024, FEW_SPOTS = 3 };
#define BYTES_LIKE_A_LAUNCH (16 * KIB)
#define MAX_PART (256 * MIB)

// Beyond this, the order of a sum is no excuse for an execution that is compared in full.
#define MAX_ROUNDING 0.01

static Finding finding_at(const Testbed *bed, Fault fault, const Mismatch *bad) {
    return (Finding){fault, bed->job.shape->inputs + bad->output, bad->element};
}

static size_t affordable_ranges(const Job *job) {
    size_t each = workload_launches(&job->workload) +
                  shape_bytes(job->shape, ROLE_REDUCTION, 0) / BYTES_LIKE_A_LAUNCH;
    return max_size(1, MAX_LAUNCHES / each);
}

// Spread over the arrays, but not evenly, as that could agree with the kernel's blocks or the
// data's period. A library's plan for each count can take milliseconds.
static Spots choose_spots(const Testbed *bed, size_t most) {
    size_t multiple = bed->job.shape->multiple;
    size_t places = bed->given.count / multiple;
    most = bed->job.pipeline->open_range ? min_size(most, FEW_SPOTS) : most;
    Spots spots = {
        .count = min_size(min_size(most, places), divide_up(affordable_ranges(&bed->job), 8))};
    for (size_t i = 0; i < spots.count; i++) {
        size_t stretch = places / spots.count;
        spots.at[i] = (i * stretch + stretch / 4 + mix64(i + 1) % divide_up(stretch, 2)) * multiple;
    }
    return spots;
}

// An element at a spot and each of its two neighbours are ranges of their own.
static Share range_from(const Testbed *bed, const Spots *spots, size_t first) {
    size_t multiple = bed->job.shape->multiple;
    for (size_t i = 0; i < spots->count; i++) {
        if (first <= spots->at[i] + multiple) {
            bool near = first + multiple >= spots->at[i];
            return (Share){first, near ? multiple : spots->at[i] - multiple - first};
        }
    }
    return (Share){first, bed->given.count - first};
}

// It stops at the first range that differs from the whole.
static bool run_cut(Testbed *bed, const Spots *spots, Total *total, Finding *finding,
                    Error *error) {
    for (size_t first = 0; first < bed->given.count;) {
        Share range = range_from(bed, spots, first);
        if (!testbed_run(bed, range, 0, &bed->other.arrays, error)) {
            return false;
        }
        Mismatch bad = testbed_mismatch(bed, range, DOWNLOADED);
        if (bad.element != NO_MISMATCH || bed->overran) {
            *finding =
                bed->overran ? (Finding){OVERRUNS_RANGE} : finding_at(bed, CUT_MATTERS, &bad);
            return true;
        }
        total_add(total, &bed->other.arrays);
        first += range.count;
    }
    return true;
}

static bool is_untouched(const Testbed *bed, const Mismatch *bad) {
    const Array *array = &bed->job.shape->arrays[bed->job.shape->inputs + bad->output];
    bool untouched = true;
    for (size_t i = 0; i < value_size(array->type); i++) {
        untouched &= bad->expected[i] == POISON && bad->got[i] == 0;
    }
    return untouched;
}

// A sum of floats may come out differently each time, but no other reduction.
static void compare_exact_reductions(const Testbed *bed, Finding *finding) {
    const Shape *shape = bed->job.shape;
    for (size_t i = shape->inputs; i < shape->count; i++) {
        const Array *array = &shape->arrays[i];
        size_t at = array->role == ROLE_REDUCTION && !is_floating(array->type)
                        ? first_mismatch(array, bed->other.arrays.data[i],
                                         bed->whole.arrays.data[i], array_bytes(array, 0))
                        : NO_MISMATCH;
        if (at != NO_MISMATCH) {
            *finding = (Finding){LOSES_UPDATES, i, at / array->size};
        }
    }
}

// Leaves the finding as it is if whole arrays give the same, whatever the outputs held.
static bool run_whole_again(Testbed *bed, Finding *finding, Error *error) {
    Share all = testbed_all(bed);
    if (!testbed_run(bed, all, 0, &bed->other.arrays, error)) {
        return false;
    }
    Mismatch bad = testbed_mismatch(bed, all, ROLE_OUT);
    bad = bad.element == NO_MISMATCH ? testbed_mismatch(bed, all, ROLE_IN_PLACE) : bad;
    if (bad.element == NO_MISMATCH) {
        compare_exact_reductions(bed, finding);
        return true;
    }
    if (is_untouched(bed, &bad)) {
        *finding = finding_at(bed, LEAVES_UNWRITTEN, &bad);
        return true;
    }
    *finding = finding_at(bed, READS_OUTPUT, &bad);
    if (!testbed_run(bed, all, POISON, &bed->other.arrays, error)) {
        return false;
    }
    bad = testbed_mismatch(bed, all, DOWNLOADED);
    *finding = bad.element == NO_MISMATCH ? *finding : finding_at(bed, UNREPEATABLE, &bad);
    return true;
}

static bool examine_cuts(Testbed *bed, size_t most_spots, Total *total, Finding *finding,
                         Error *error) {
    Spots spots = choose_spots(bed, most_spots);
    if (!run_cut(bed, &spots, total, finding, error) ||
        (finding->fault && !run_whole_again(bed, finding, error))) {
        return false;
    }
    if (!(bed->job.shape->roles & ROLE_REDUCTION) || !is_right_when_whole(*finding)) {
        return true;
    }
    Finding of_partials = {0};
    size_t launches = min_size(affordable_ranges(&bed->job), 8 * most_spots);
    if (!audit_partials(bed, &spots, launches, &of_partials, error)) {
        return false;
    }
    if (!finding->fault || !is_right_when_whole(of_partials)) {
        *finding = of_partials;
    }
    if (finding->fault) {
        return finding->fault != CUT_MATTERS || run_whole_again(bed, finding, error);
    }
    // What short runs did not show may be a rare race, which whole arrays would not fix.
    Mismatch bad = total_mismatch(total, &total->joined.arrays, &bed->whole.arrays,
                                  bed->given.count, INFINITY);
    *finding = bad.element == NO_MISMATCH ? *finding : finding_at(bed, LOSES_UPDATES, &bad);
    return true;
}

static bool examine(Testbed *bed, size_t most_spots, Finding *finding, Error *error) {
    size_t changed = NO_MISMATCH;
    if (!testbed_run(bed, testbed_all(bed), POISON, &bed->whole.arrays, error) ||
        !testbed_find_changed_input(bed, &changed, error)) {
        return false;
    }
    if (changed != NO_MISMATCH) {
        *finding = (Finding){CHANGES_INPUT, changed};
        return true;
    }
    if (!job_can_be_cut(&bed->job, &(Error){0})) {
        return run_whole_again(bed, finding, error);
    }
    Total total;
    bool ok = total_open(&total, &bed->job, error) &&
              examine_cuts(bed, most_spots, &total, finding, error);
    total_close(&total, error);
    return ok;
}

static bool fits_whole(const Job *job, size_t count, Error *error) {
    return testbed_fits(job, count) ||
           FAIL(error, ERROR_UNAVAILABLE, "there is no room to check the kernel on whole arrays");
}

bool audit_kernel(const Job *job, const Execution *given, AuditScope scope, Finding *finding,
                  Error *error) {
    Execution part = *given;
    Arrays *host = &part.host;
    *finding = (Finding){0};
    if (!job_can_be_cut(job, &(Error){0})) {
        if (!fits_whole(job, host->count, error)) {
            return false;
        }
    } else if (!testbed_fits(job, host->count)) {
        size_t room = min_size(job_device_budget(job), system_available_memory("")) / 4;
        size_t fits = packed_capacity(job->shape, min_size(MAX_PART, room));
        host->total = host->count = min_size(host->count, max_size(fits, job->shape->multiple));
    }
    Testbed bed;
    bool ok = testbed_open(&bed, job, &part, scope.reach, error) &&
              examine(&bed, scope.spots, finding, error);
    testbed_close(&bed, error);
    return ok && error->kind == ERROR_NONE;
}

// The partial results of some ranges tell how much cancels in a sum.
static bool gather_magnitudes(PlainResult *plain, Error *error) {
    Testbed *bed = &plain->bed;
    if (!(bed->job.shape->roles & ROLE_REDUCTION) || !job_can_be_cut(&bed->job, &(Error){0})) {
        return true;
    }
    Spots spots = choose_spots(bed, MAX_SPOTS);
    return run_cut(bed, &spots, &plain->total, &(Finding){0}, error);
}

bool plain_result_open(PlainResult *plain, const Job *job, const Execution *given, Error *error) {
    *plain = (PlainResult){0};
    Testbed *bed = &plain->bed;
    size_t count = given->host.count;
    return fits_whole(job, count, error) && testbed_open(bed, job, given, count, error) &&
           total_open(&plain->total, &bed->job, error) &&
           testbed_run(bed, testbed_all(bed), POISON, &bed->whole.arrays, error) &&
           gather_magnitudes(plain, error);
}

Mismatch plain_result_mismatch(const PlainResult *plain, const Arrays *got) {
    const Testbed *bed = &plain->bed;
    const Arrays *expected = &bed->whole.arrays;
    Mismatch bad = find_mismatch(&bed->job, got, expected, DOWNLOADED);
    if (bad.element != NO_MISMATCH ||
        find_mismatch(&bed->job, got, expected, ROLE_REDUCTION).element == NO_MISMATCH) {
        return bad;
    }
    return total_mismatch(&plain->total, got, expected, got->count, MAX_ROUNDING);
}

void plain_result_close(PlainResult *plain, Error *error) {
    total_close(&plain->total, error);
    testbed_close(&plain->bed, error);
}
