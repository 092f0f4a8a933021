#include "verify/sums.h"

#include "verify/own_data.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Long stretches show terms that cancel from afar, and short ones those that cancel at once.
static const size_t stretch_counts[] = {3, 64, 2048, 32768};

// A few trials may all swing less than is usual.
#define SWING_MARGIN 4
// The share of its terms that an absolute tolerance alone can excuse.
#define LOOSEST_SHARE 1e-2

static size_t values_in(const Array *array) {
    return array_bytes(array, 0) / value_size(array->type);
}

bool sums_open(Sums *sums, const Job *job, Error *error) {
    *sums = (Sums){0};
    for (size_t i = job->shape->inputs; i < job->shape->count; i++) {
        const Array *array = &job->shape->arrays[i];
        bool rounds = array->role == ROLE_REDUCTION && is_floating(array->type) &&
                      array->tolerance.absolute + array->tolerance.relative > 0;
        // A lone sum has like terms in every set, but the bins of a histogram need not.
        for (size_t set = 0; rounds && set < (values_in(array) > 1 ? INPUT_SETS : 1); set++) {
            Swing *swings = sums->swings[set][i] = calloc(values_in(array), sizeof *swings);
            if (!swings) {
                return FAIL_NO_MEMORY(error);
            }
            for (size_t v = 0; v < values_in(array); v++) {
                swings[v] = (Swing){INFINITY, -INFINITY};
            }
            sums->trials[set] = 2 * COUNT_OF(stretch_counts);
        }
    }
    return true;
}

void sums_close(Sums *sums) {
    for (size_t set = 0; set < INPUT_SETS; set++) {
        for (size_t i = 0; i < MAX_ARRAYS; i++) {
            free(sums->swings[set][i]);
        }
    }
}

// Each stretch of the first half is paired with one of the second, and one of the two replaces the
// other. The next trial does the opposite, so that the sum moves the other way.
static void replace_stretches(char *data, size_t count, size_t size, size_t trial) {
    uint64_t salt = mix64(trial / 2 + 1);
    size_t half = count / 2;
    char *first = data + (count % 2 & trial / 2) * size;
    size_t stretch = half / stretch_counts[trial / 2] | 1; // Odd, as neighbours may cancel.
    for (size_t at = 0, length = 0; at < half; at += length) {
        size_t partner = (at + salt % half) % half;
        length = min_size(stretch, half - max_size(at, partner));
        char *pair[] = {first + at * size, first + (half + partner) * size};
        size_t to = (mix64(salt + at) + trial) % 2;
        memcpy(pair[to], pair[1 - to], length * size);
    }
}

// Indices and offsets must stay in their places, unless the kernel takes any range. Generated
// inputs that must stay are drawn afresh instead.
void sums_fill(const Job *job, const Arrays *host, uint64_t seed, size_t input_set, size_t trial) {
    const Shape *shape = job->shape;
    const OwnData *own = own_data_of(job);
    Filling filling = filling_for(!own && shape->uncut ? seed + trial + 1 : seed, input_set);
    fill_arrays(job, host, &filling);
    for (size_t i = 0; i < shape->count; i++) {
        const Array *array = &shape->arrays[i];
        bool moves = own ? own->is_unordered || own->holds_floats[i] : !shape->uncut;
        if (moves && (array->role & UPLOADED)) {
            replace_stretches(host->data[i], array_elements(array, host->count) / shape->multiple,
                              array->size * shape->multiple, trial);
        }
    }
}

void sums_note(Sums *sums, size_t input_set, const Arrays *host) {
    for (size_t i = 0; i < host->shape->count; i++) {
        const Array *array = &host->shape->arrays[i];
        Swing *swings = sums->swings[input_set][i];
        for (size_t v = 0; swings && v < values_in(array); v++) {
            double sum = number_at(array->type, host->data[i] + v * value_size(array->type));
            if (isfinite(sum)) {
                swings[v] = (Swing){fmin(swings[v].least, sum), fmax(swings[v].most, sum)};
            }
        }
    }
}

double allowed_error(const Sums *sums, size_t input_set, const Array *output, size_t value,
                     double right) {
    Tolerance given = output->tolerance;
    const Swing *swings = sums->swings[input_set][output->index];
    swings = swings ? swings : sums->swings[0][output->index];
    if (!swings) {
        return given.absolute + given.relative * fabs(right);
    }
    Swing swing = swings[value];
    double reach = fmin(swing.most - right, right - swing.least);
    double terms = fmax(fabs(right), SWING_MARGIN * reach);
    if (given.relative > 0) {
        return given.relative * terms;
    }
    return swing.least < swing.most ? fmin(given.absolute, LOOSEST_SHARE * terms) : given.absolute;
}

size_t sums_mismatch(const Sums *sums, size_t input_set, const Array *output, const char *got,
                     const char *expected, size_t bytes) {
    if (!sums->swings[0][output->index]) {
        return first_mismatch(output, got, expected, bytes);
    }
    Array one = *output;
    size_t size = value_size(output->type);
    for (size_t at = 0; at < bytes; at += size) {
        double right = number_at(output->type, expected + at);
        one.tolerance = (Tolerance){allowed_error(sums, input_set, output, at / size, right)};
        if (first_mismatch(&one, got + at, expected + at, size) != NO_MISMATCH) {
            return at;
        }
    }
    return NO_MISMATCH;
}
