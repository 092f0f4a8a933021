#include "compiler/steps.h"

#include "base/workload.h"
#include "compiler/expression.h"
#include "compiler/types.h"

#include <limits.h>
#include <string.h>

enum { WARP = 32, MAX_BLOCK_THREADS = 1024, BLOCKS_OF_A_REDUCTION = 1024, MAX_SCALAR_DEPTH = 4 };

static bool look_up(const void *context, const char *name, int64_t *value, Error *error) {
    Evaluation evaluation = *(const Evaluation *)context;
    const Kernel *kernel = evaluation.kernel;
    const Parameter *found = kernel->parameters;
    while (found < kernel->parameters + kernel->count && strcmp(found->name, name) != 0) {
        found++;
    }
    bool exists = found < kernel->parameters + kernel->count;
    if (strcmp(name, "n") == 0 || (exists && found->gets == GETS_COUNT)) {
        *value = (int64_t)evaluation.count;
        bool is_other =
            exists && (found->gets == GETS_SCALAR ||
                       (found->gets == GETS_EXPRESSION &&
                        strcmp(found->declaration->value, "n") != 0 && evaluation.depth == 0));
        return !is_other || FAIL(error, ERROR_USAGE,
                                 "n is both the count of elements and a scalar here; write the "
                                 "number in its place");
    }
    if (exists && found->gets == GETS_EXPRESSION) {
        return (evaluation.depth++ < MAX_SCALAR_DEPTH ||
                FAIL(error, ERROR_USAGE, "%s depends on itself, or on too long a chain of scalars",
                     name)) &&
               geometry_evaluate(evaluation, found->declaration->value, value, error);
    }
    if (!exists || found->gets != GETS_SCALAR || !is_one_number(&found->type) ||
        is_real_kind(found->type.kind)) {
        return FAIL(error, ERROR_USAGE,
                    "'%.60s' is neither n nor an integer scalar; a pragma cannot use macros", name);
    }
    long double number = number_load(&found->type, evaluation.arguments + found->offset);
    *value = number <= INT64_MAX ? (int64_t)number : 0;
    return number <= INT64_MAX || FAIL(error, ERROR_USAGE, "%s is too large to reckon with", name);
}

bool geometry_evaluate(Evaluation evaluation, const char *expression, int64_t *value,
                       Error *error) {
    *value = 1;
    return evaluation.only_checks
               ? expression_check(expression, look_up, &evaluation, error)
               : expression_evaluate(expression, look_up, &evaluation, value, error);
}

bool geometry_check(const Kernel *kernel, const char *expression, bool is_scalar, Error *error) {
    return !expression ||
           geometry_evaluate((Evaluation){kernel, 1, kernel->arguments, is_scalar, true},
                             expression, &(int64_t){0}, error);
}

// The expressions have been checked, so that none depends on itself.
bool geometry_uses_count(const Kernel *kernel, const Parameter *parameter) {
    const char *value = parameter->gets == GETS_EXPRESSION ? parameter->declaration->value : NULL;
    bool uses = parameter->gets == GETS_COUNT || expression_mentions(value, "n");
    for (size_t i = 0; value && !uses && i < kernel->count; i++) {
        uses = expression_mentions(value, kernel->parameters[i].name) &&
               geometry_uses_count(kernel, &kernel->parameters[i]);
    }
    return uses;
}

size_t geometry_users_of_count(const Kernel *kernel) {
    size_t users = 0;
    for (size_t i = 0; i < kernel->count; i++) {
        users += geometry_uses_count(kernel, &kernel->parameters[i]);
    }
    return users;
}

size_t geometry_width(const Kernel *kernel, Width width) {
    if (!width.scalar) {
        return max_size(1, width.values);
    }
    const Parameter *scalar = &kernel->parameters[width.scalar - 1];
    long double value = number_load(&scalar->type, kernel->arguments + scalar->offset);
    return value >= 1 && value <= MEMSTRAT_MAX_ELEMENT_SIZE ? (size_t)value : 1;
}

static bool evaluate_within(Evaluation evaluation, const char *what, const char *expression,
                            int64_t least, int64_t most, unsigned *result, Error *error) {
    int64_t value = least;
    evaluation.only_checks &=
        !expression || expression[strspn(expression, "0123456789 +-*/%()")] != '\0';
    bool ok = !expression ||
              (geometry_evaluate(evaluation, expression, &value, error) &&
               ((value >= least && value <= most) ||
                FAIL(error, ERROR_USAGE, "the %s '%.60s' is %lld, but must be from %lld to %lld",
                     what, expression, (long long)value, (long long)least, (long long)most)));
    *result = (unsigned)value;
    return ok;
}

static bool reduces_in_warps(const Kernel *kernel) {
    bool reduces = false;
    for (size_t i = 0; i < kernel->count; i++) {
        reduces |= is_reduction(kernel->parameters[i].declaration->declared);
    }
    return reduces && !kernel->declarations.function.is_global;
}

bool geometry_of_launch(Evaluation evaluation, size_t usual_block, Launch *launch, Error *error) {
    const Declarations *declarations = &evaluation.kernel->declarations;
    bool ok = evaluate_within(evaluation, "shared memory", declarations->shared, 0, INT_MAX,
                              &launch->shared_bytes, error);
    for (size_t i = 0; ok && i < 3; i++) {
        ok = evaluate_within(evaluation, "grid's dimension", declarations->grid[i], 1,
                             i ? UINT16_MAX : INT_MAX, &launch->grid[i], error) &&
             evaluate_within(evaluation, "block's dimension", declarations->block[i], 1,
                             i < 2 ? MAX_BLOCK_THREADS : 64, &launch->block[i], error);
    }
    if (!ok) {
        return false;
    }
    bool in_warps = reduces_in_warps(evaluation.kernel);
    launch->block[0] = (unsigned)round_up(declarations->block[0] ? launch->block[0] : usual_block,
                                          in_warps ? WARP : 1);
    if (!declarations->grid[0]) {
        size_t threads =
            evaluation.count * (declarations->function.is_global
                                    ? geometry_width(evaluation.kernel, declarations->width)
                                    : 1);
        size_t blocks = divide_up(threads, launch->block[0]);
        if (blocks > INT_MAX && declarations->function.is_global) {
            return FAIL(error, ERROR_USAGE, "there are more elements than a grid can have threads");
        }
        launch->grid[0] = (unsigned)min_size(in_warps ? BLOCKS_OF_A_REDUCTION : INT_MAX, blocks);
    }
    unsigned threads = launch->block[0] * launch->block[1] * launch->block[2];
    return threads <= MAX_BLOCK_THREADS ||
           FAIL(error, ERROR_USAGE, "the block has %u threads; the limit is %d", threads,
                MAX_BLOCK_THREADS);
}

bool geometry_check_launch(const Kernel *kernel, Error *error) {
    Launch launch;
    return geometry_of_launch((Evaluation){kernel, 1, kernel->arguments, 0, true}, WARP, &launch,
                              error);
}

size_t geometry_length(size_t count, size_t array, void *kernel) {
    Evaluation evaluation = {kernel, count, ((const Kernel *)kernel)->arguments};
    const char *expression = kernel_array(kernel, array)->declaration->length;
    int64_t length = (int64_t)count;
    Launch launch;
    Error error;
    error_clear(&error);
    bool ok = geometry_of_launch(evaluation, MAX_BLOCK_THREADS, &launch, &error) &&
              (!expression || geometry_evaluate(evaluation, expression, &length, &error));
    return ok && length > 0 && (size_t)length <= MAX_ELEMENTS ? (size_t)length : 0;
}
