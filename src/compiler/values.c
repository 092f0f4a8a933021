#include "compiler/values.h"

#define FILL_AS(Value, formula)                                                                    \
    for (size_t i = 0; i < count; i++) {                                                           \
        uint32_t bits = (uint32_t)(first + i) * 0x9E3779B1U + key;                                 \
        bits = (bits ^ (bits >> 15)) * 0x85EBCA6BU;                                                \
        bits = (bits ^ (bits >> 13)) >> 8;                                                         \
        ((Value *)data)[i] = (Value)(formula);                                                     \
    }
#define SMALL_INTEGER (1 + (bits * 100 >> 24))

void fill_values(const ParameterType *type, void *data, size_t first, size_t count, uint64_t seed) {
    uint32_t key = (uint32_t)mix64(seed);
    if (type->kind == FLOAT_VALUES && type->value_size == sizeof(float)) {
        FILL_AS(float, (float)(int32_t)(bits + 1) * 0x1p-24F)
    } else if (type->kind == FLOAT_VALUES) {
        FILL_AS(double, (double)(int32_t)(bits + 1) * 0x1p-24)
    } else if (type->kind == OPAQUE_VALUES || type->kind == BOOL_VALUES) {
        // Bytes this small make finite numbers in whatever floating-point type they are read.
        FILL_AS(uint8_t, bits & (type->kind == BOOL_VALUES ? 1 : 0x3F))
    } else if (type->value_size == 1) {
        FILL_AS(uint8_t, SMALL_INTEGER)
    } else if (type->value_size == 2) {
        FILL_AS(uint16_t, SMALL_INTEGER)
    } else if (type->value_size == 4) {
        FILL_AS(uint32_t, SMALL_INTEGER)
    } else {
        FILL_AS(uint64_t, SMALL_INTEGER)
    }
}
