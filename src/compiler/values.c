#include "compiler/steps.h"

#include "compiler/types.h"

#include <math.h>

#define FILL_AS(Value, formula)                                                                    \
    for (size_t i = 0; i < count; i++) {                                                           \
        uint32_t bits = (uint32_t)(first + i) * 0x9E3779B1U + key;                                 \
        bits = (bits ^ (bits >> 15)) * 0x85EBCA6BU;                                                \
        bits = (bits ^ (bits >> 13)) >> 8;                                                         \
        ((Value *)data)[i] = (Value)(formula);                                                     \
    }
#define SMALL_INTEGER (1 + (bits * 100 >> 24))

// Integers reach both ends. A float reaches the low one only by rounding.
static void fill_between(const ParameterType *type, char *data, size_t first, size_t count,
                         uint64_t seed, const long double ends[2]) {
    bool is_real = is_real_kind(type->kind);
    long double span = ends[1] - ends[0] + !is_real;
    uint64_t key = mix64(seed);
    for (size_t i = 0; i < count; i++) {
        long double share = (long double)mix64(key + first + i) * 0x1p-64L;
        number_store(
            type, is_real ? ends[1] - share * span : fminl(ends[1], ends[0] + floorl(share * span)),
            data + i * type->value_size);
    }
}

static void fill_usual(const ParameterType *type, void *data, size_t first, size_t count,
                       uint64_t seed) {
    uint32_t key = (uint32_t)mix64(seed);
    if (type->kind == FLOAT_VALUES && type->value_size == sizeof(float)) {
        FILL_AS(float, (float)(int32_t)(bits + 1) * 0x1p-24F)
    } else if (is_real_kind(type->kind) && type->value_size == 2) {
        // The eight octaves below 1.
        FILL_AS(uint16_t,
                type->kind == BFLOAT_VALUES ? 0x3F80 - (bits >> 14) : 0x3C00 - (bits >> 11))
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

// Each end is a number or an expression.
static bool find_ends(Evaluation evaluation, const Parameter *parameter, long double ends[2],
                      Error *error) {
    for (size_t i = 0; i < 2; i++) {
        const char *text = parameter->declaration->range[i];
        int64_t value = 0;
        bool is_number = number_parse(text, &ends[i]);
        if (!is_number && !geometry_evaluate(evaluation, text, &value, error)) {
            return false;
        }
        // What is only checked has no value yet, and takes one that cannot be out of order.
        long double unknown = i ? ends[0] : number_limit(&parameter->type, false);
        long double evaluated = evaluation.only_checks ? fmaxl(unknown, -1) : value;
        ends[i] = is_number ? ends[i] : evaluated;
        if (!isfinite(ends[i]) ||
            !number_store_exactly(&parameter->type, ends[i], false, &(uint64_t){0})) {
            return FAIL(error, ERROR_USAGE, "%s cannot hold %.40s, an end of its range",
                        parameter->name, text);
        }
    }
    return ends[0] <= ends[1] ||
           FAIL(error, ERROR_USAGE, "the range of %s must give its low end first", parameter->name);
}

bool values_check_range(const Kernel *kernel, const Parameter *parameter, Error *error) {
    long double ends[2];
    return !parameter->declaration->range[0] ||
           find_ends((Evaluation){kernel, 1, kernel->arguments, 0, true}, parameter, ends, error);
}

// An array whose range cannot be had for this count gets zeros, which are safe as indices.
void values_fill(const memstrat_range *range) {
    const Kernel *kernel = range->user;
    const memstrat_pipeline *pipeline = &kernel->pipeline;
    Evaluation evaluation = {kernel, range->before + range->count + range->after,
                             kernel->arguments};
    for (size_t i = 0; i < kernel->count; i++) {
        const Parameter *parameter = &kernel->parameters[i];
        const Declaration *declaration = parameter->declaration;
        bool is_input = parameter->gets == GETS_INPUT;
        void *data = parameter->gets > GETS_OUTPUT
                         ? NULL
                         : (is_input ? range->inputs : range->outputs)[parameter->array];
        if (!data) {
            continue;
        }
        size_t each =
            (is_input ? pipeline->input_sizes : pipeline->output_sizes)[parameter->array] /
            parameter->type.value_size;
        size_t first = range->first;
        int64_t count = (int64_t)range->count;
        Error error;
        error_clear(&error);
        if (declaration->declared == DECLARED_CONSTANT) {
            first = 0;
            count = (int64_t)pipeline->input_roles[parameter->array].length;
        } else if (declaration->length &&
                   !geometry_evaluate(evaluation, declaration->length, &count, &error)) {
            continue;
        }
        long double ends[2];
        if (!declaration->range[0]) {
            fill_usual(&parameter->type, data, each * first, each * (size_t)count, range->seed + i);
        } else {
            bool known = find_ends(evaluation, parameter, ends, &error);
            fill_between(&parameter->type, data, each * first, each * (size_t)count,
                         range->seed + i, known ? ends : (long double[]){0, 0});
        }
    }
}
