#include "measure/matching.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    uint64_t bits;
    double number; // 0 for a byte or an integer.
} Value;

static bool is_floating(memstrat_type type) {
    return type == MEMSTRAT_FLOAT || type == MEMSTRAT_DOUBLE;
}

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
    }
    return value;
}

// GPUs and CPUs give NaNs different payloads, so those are compared by class.
static bool numbers_agree(const memstrat_pipeline *pipeline, double got, double expected) {
    if (!isfinite(got) || !isfinite(expected)) {
        return isnan(got) && isnan(expected);
    }
    bool exact = pipeline->absolute_tolerance == 0 && pipeline->relative_tolerance == 0;
    return !exact && fabs(got - expected) <= pipeline->absolute_tolerance +
                                                 pipeline->relative_tolerance * fabs(expected);
}

size_t first_mismatch(const memstrat_pipeline *pipeline, size_t output, const char *got,
                      const char *expected, size_t bytes) {
    if (memcmp(got, expected, bytes) == 0) {
        return NO_MISMATCH;
    }
    memstrat_type type = pipeline->output_types[output];
    for (size_t at = 0; at < bytes; at += value_size(type)) {
        Value a = load(type, got + at);
        Value b = load(type, expected + at);
        if (a.bits != b.bits &&
            (!is_floating(type) || !numbers_agree(pipeline, a.number, b.number))) {
            return at;
        }
    }
    return NO_MISMATCH;
}

Label describe_value(memstrat_type type, const char *value) {
    Value loaded = load(type, value);
    if (type == MEMSTRAT_BYTES) {
        return label_of("0x%02" PRIx64, loaded.bits);
    }
    if (!is_floating(type)) {
        return label_of("%" PRIu64 " (0x%" PRIx64 ")", loaded.bits, loaded.bits);
    }
    return label_of("%.*g (0x%0*" PRIx64 ")", type == MEMSTRAT_FLOAT ? 9 : 17, loaded.number,
                    2 * (int)value_size(type), loaded.bits);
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
