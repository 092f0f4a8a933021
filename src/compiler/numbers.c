#include "compiler/types.h"

#include "base/short_float.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold any integer");

bool number_parse(const char *text, long double *value) {
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0) {
        *value = text[0] == 't';
        return true;
    }
    char *end = NULL;
    errno = 0;
    *value = strtold(text, &end);
    return end != text && errno == 0 && strlen(end) <= 3 &&
           (strspn(end, "uUlL") == strlen(end) || strcasecmp(end, "f") == 0);
}

static int fraction_bits(const ParameterType *type) {
    return type->kind == BFLOAT_VALUES ? BFLOAT_FRACTION : HALF_FRACTION;
}

static uint16_t encode_short_float(long double value, int fraction) {
    int bias = (1 << (14 - fraction)) - 1;
    unsigned infinity = 0x7FFFU >> fraction << fraction;
    unsigned sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value)) {
        return (uint16_t)(sign | (isnan(value) ? 0x7FFF : infinity));
    }
    int exponent = value == 0 || ilogbl(value) < 1 - bias ? 1 - bias : ilogbl(value);
    long double bits = ldexpl(exponent + bias - 1, fraction) +
                       nearbyintl(ldexpl(fabsl(value), fraction - exponent));
    return (uint16_t)(sign | (unsigned)fminl(bits, infinity));
}

typedef union {
    uint64_t whole;
    uint16_t half;
    float single;
    double real;
} NumberBits;

// CUDA's hosts are little-endian, so a number's low bytes come first.
void number_store(const ParameterType *type, long double value, void *bytes) {
    NumberBits held = {0};
    if (!is_real_kind(type->kind)) {
        held.whole = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    } else if (type->value_size == 2) {
        held.half = encode_short_float(value, fraction_bits(type));
    } else if (type->value_size == 4) {
        held.single = (float)value;
    } else {
        held.real = (double)value;
    }
    memcpy(bytes, &held, type->value_size);
}

long double number_load(const ParameterType *type, const void *bytes) {
    NumberBits held = {0};
    memcpy(&held, bytes, type->value_size);
    if (!is_real_kind(type->kind)) {
        long double value = held.whole;
        return value > number_limit(type, true) ? value - ldexpl(1, 8 * (int)type->value_size)
                                                : value;
    }
    if (type->value_size == 2) {
        return short_float_value(held.half, fraction_bits(type));
    }
    return type->value_size == 4 ? held.single : held.real;
}

long double number_limit(const ParameterType *type, bool highest) {
    if (is_real_kind(type->kind)) {
        return highest ? INFINITY : -INFINITY;
    }
    int bits =
        type->kind == BOOL_VALUES ? 1 : 8 * (int)type->value_size - (type->kind == SIGNED_VALUES);
    long double lowest = type->kind == SIGNED_VALUES ? -ldexpl(1, bits) : 0;
    return highest ? ldexpl(1, bits) - 1 : lowest;
}

bool number_store_exactly(const ParameterType *type, long double value, bool is_integer,
                          void *bytes) {
    bool is_real = is_real_kind(type->kind);
    if (!is_real && !(value >= number_limit(type, false) && value <= number_limit(type, true))) {
        return false;
    }
    number_store(type, value, bytes);
    long double held = number_load(type, bytes);
    return held == value || (is_real && !is_integer && held != 0 && !isinf(held));
}
