#include "verify/matching.h"

#include "base/median.h"
#include "base/short_float.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    uint64_t bits;
    double number; // 0 for a byte or an integer.
} Value;

static inline Value load(memstrat_type type, const char *at) {
    Value value = {(unsigned char)*at, 0};
    if (type == MEMSTRAT_FLOAT) {
        uint32_t bits = 0;
        float number = 0;
        memcpy(&bits, at, sizeof bits);
        memcpy(&number, at, sizeof number);
        value = (Value){bits, number};
    } else if (type == MEMSTRAT_DOUBLE) {
        memcpy(&value.bits, at, sizeof value.bits);
        memcpy(&value.number, at, sizeof value.number);
    } else if (type == MEMSTRAT_INT32) {
        uint32_t bits = 0;
        memcpy(&bits, at, sizeof bits);
        value.bits = bits;
    } else if (type == MEMSTRAT_INT64) {
        memcpy(&value.bits, at, sizeof value.bits);
    } else if (type != MEMSTRAT_BYTES) {
        uint16_t bits = 0;
        memcpy(&bits, at, sizeof bits);
        value = (Value){
            bits, short_float_value(bits, type == MEMSTRAT_HALF ? HALF_FRACTION : BFLOAT_FRACTION)};
    }
    return value;
}

// GPUs and CPUs give NaNs different payloads, so those are compared by class.
static bool numbers_agree(Tolerance tolerance, double got, double expected) {
    if (!isfinite(got) || !isfinite(expected)) {
        return isnan(got) && isnan(expected);
    }
    bool exact = tolerance.absolute == 0 && tolerance.relative == 0;
    return !exact &&
           fabs(got - expected) <= tolerance.absolute + tolerance.relative * fabs(expected);
}

// Padding never starts at a multiple of its struct's alignment, so most unwritten fields still
// show.
static bool may_be_padding(const Array *output, const char *expected, size_t at) {
    return output->alignment > 1 && at % output->alignment != 0 && expected[at] == POISON;
}

size_t first_mismatch(const Array *output, const char *got, const char *expected, size_t bytes) {
    if (memcmp(got, expected, bytes) == 0) {
        return NO_MISMATCH;
    }
    memstrat_type type = output->type;
    Tolerance tolerance = output->tolerance;
    if (output->role == ROLE_REDUCTION && tolerance.relative > 0) {
        tolerance.absolute = 0; // It would pass any small sum.
    }
    for (size_t at = 0; at < bytes; at += value_size(type)) {
        Value a = load(type, got + at);
        Value b = load(type, expected + at);
        if (a.bits != b.bits && !may_be_padding(output, expected, at) &&
            (!is_floating(type) || !numbers_agree(tolerance, a.number, b.number))) {
            return at;
        }
    }
    return NO_MISMATCH;
}

Mismatch find_mismatch(const Job *job, const Arrays *got, const Arrays *expected, Role roles) {
    Mismatch earliest = {.element = NO_MISMATCH};
    for (size_t i = job->shape->inputs; i < job->shape->count; i++) {
        const Array *array = &job->shape->arrays[i];
        size_t output = i - job->shape->inputs;
        size_t at = array->role & roles ? first_mismatch(array, got->data[i], expected->data[i],
                                                         array_bytes(array, expected->count))
                                        : NO_MISMATCH;
        size_t element = (array->role & CUT ? got->first : 0) + at / array->size;
        if (at != NO_MISMATCH && element < earliest.element) {
            earliest = (Mismatch){element, output, got->data[i] + at, expected->data[i] + at};
        }
    }
    return earliest;
}

double number_at(memstrat_type type, const char *value) {
    return load(type, value).number;
}

Label describe_value(const Array *array, const char *value) {
    memstrat_type type = array->type;
    Value loaded = load(type, value);
    if (type == MEMSTRAT_BYTES) {
        return label_of("0x%02" PRIx64, loaded.bits);
    }
    if (!is_floating(type) && array->is_signed) {
        int64_t number = type == MEMSTRAT_INT32 ? (int32_t)loaded.bits : (int64_t)loaded.bits;
        return label_of("%" PRId64 " (0x%" PRIx64 ")", number, loaded.bits);
    }
    if (!is_floating(type)) {
        return label_of("%" PRIu64 " (0x%" PRIx64 ")", loaded.bits, loaded.bits);
    }
    return label_of("%.*g (0x%0*" PRIx64 ")", type == MEMSTRAT_DOUBLE ? 17 : 9, loaded.number,
                    2 * (int)value_size(type), loaded.bits);
}

double typical_magnitude(memstrat_type type, const char *data, size_t bytes) {
    enum { MAX_KEPT = 1024, MAX_LOOKS = 64 * MAX_KEPT };
    double kept[MAX_KEPT];
    size_t count = 0;
    size_t values = bytes / value_size(type);
    for (size_t look = 0; look < MAX_LOOKS && count < MAX_KEPT; look++) {
        // At scattered places, as any stride could keep to one column.
        double number = load(type, data + mix64(look + 1) % values * value_size(type)).number;
        if (isfinite(number) && number != 0) {
            kept[count++] = fabs(number);
        }
    }
    return count ? median_of(kept, count) : 0;
}

uint64_t checksum_of(memstrat_type type, const char *data, size_t offset, size_t bytes) {
    uint64_t sum = 0;
    for (size_t at = 0; at < bytes; at += value_size(type)) {
        Value value = load(type, data + at);
        uint64_t bits = isnan(value.number) ? UINT64_MAX : value.bits;
        sum += mix64(bits + (offset + at + 1) * 0x9E3779B97F4A7C15U);
    }
    return sum;
}
