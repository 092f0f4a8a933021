#include "base/description.h"

#include <math.h>
#include <string.h>

enum { MAX_NAME_LENGTH = 100 };

// Of a halo, a constant or a reduction.
#define MAX_ROLE_BYTES ((size_t)1 << 40)

bool struct_adopt(void *ours, size_t our_size, size_t first_size, const void *theirs,
                  const char *type, Error *error) {
    size_t their_size = theirs ? *(const size_t *)theirs : 0;
    if (their_size < first_size || their_size > 64 * KIB) {
        return FAIL(error, ERROR_USAGE,
                    "%s is missing or has a bad struct_size; start from its INIT", type);
    }
    for (size_t i = our_size; i < their_size; i++) {
        if (((const char *)theirs)[i] != 0) {
            return FAIL(error, ERROR_USAGE, "%s sets fields that need a newer libmemstrat", type);
        }
    }
    memset(ours, 0, our_size);
    memcpy(ours, theirs, min_size(our_size, their_size));
    return true;
}

static bool check_role(memstrat_role role, size_t size, bool input, size_t index, Error *error) {
    static const char *const names[] = {"plain",    "a halo",      "a constant",
                                        "in place", "a reduction", "frozen"};
    const char *field = input ? "input_roles" : "output_roles";
    if (role.kind > MEMSTRAT_FROZEN || (size == 0 && role.kind != MEMSTRAT_PLAIN)) {
        return FAIL(error, ERROR_USAGE, "the pipeline's %s[%zu] %s", field, index,
                    size ? "has an unknown kind" : "belongs to no array, as that size is 0");
    }
    bool for_inputs = role.kind == MEMSTRAT_HALO || role.kind == MEMSTRAT_CONSTANT ||
                      role.kind == MEMSTRAT_FROZEN;
    if (role.kind != MEMSTRAT_PLAIN && for_inputs != input) {
        return FAIL(error, ERROR_USAGE, "the pipeline's %s[%zu] is %s, which only an %s can be",
                    field, index, names[role.kind], input ? "output" : "input");
    }
    bool has_length = for_inputs || role.kind == MEMSTRAT_REDUCTION;
    if (has_length != (role.length > 0)) {
        return FAIL(error, ERROR_USAGE, "the pipeline's %s[%zu] is %s, which %s length", field,
                    index, names[role.kind], has_length ? "needs a" : "takes no");
    }
    return role.length <= MAX_ROLE_BYTES / max_size(1, size) ||
           FAIL(error, ERROR_USAGE,
                "the length of the pipeline's %s[%zu] is above the limit of 1 TiB", field, index);
}

static bool check_arrays(const size_t *sizes, const memstrat_role *roles, bool input,
                         Error *error) {
    const char *field = input ? "input_sizes" : "output_sizes";
    for (size_t i = 0; i < MEMSTRAT_MAX_ARRAYS; i++) {
        if (sizes[i] > MEMSTRAT_MAX_ELEMENT_SIZE) {
            return FAIL(error, ERROR_USAGE, "the pipeline's %s[%zu] is above the limit of %d",
                        field, i, MEMSTRAT_MAX_ELEMENT_SIZE);
        }
        if (i > 0 && sizes[i] > 0 && sizes[i - 1] == 0) {
            return FAIL(error, ERROR_USAGE, "the pipeline's %s[%zu] follows a 0", field, i);
        }
        if (!check_role(roles[i], sizes[i], input, i, error)) {
            return false;
        }
    }
    return true;
}

static bool check_comparison(const memstrat_pipeline *pipeline, Error *error) {
    bool has_numbers = false;
    for (size_t i = 0; i < MEMSTRAT_MAX_ARRAYS && pipeline->output_sizes[i]; i++) {
        memstrat_type type = pipeline->output_types[i];
        if (type > MEMSTRAT_BFLOAT16 || pipeline->output_sizes[i] % value_size(type) != 0) {
            return FAIL(error, ERROR_USAGE,
                        "the pipeline's output_types[%zu] is unknown or does not fit its size", i);
        }
        has_numbers |= is_floating(type);
    }
    double absolute = pipeline->absolute_tolerance;
    double relative = pipeline->relative_tolerance;
    bool valid = isfinite(absolute + relative) && absolute >= 0 && relative >= 0;
    for (size_t i = 0; i < MEMSTRAT_MAX_ARRAYS; i++) {
        valid &= isfinite(pipeline->output_tolerances[i]) && pipeline->output_tolerances[i] >= 0;
    }
    if (!valid) {
        return FAIL(error, ERROR_USAGE,
                    "the pipeline's tolerances must be finite and not negative");
    }
    return has_numbers || absolute + relative == 0 ||
           FAIL(error, ERROR_USAGE, "the pipeline has a tolerance, but no float in output_types");
}

static bool check_shape(const memstrat_pipeline *pipeline, const Shape *shape, Error *error) {
    if (!(shape->roles & WRITTEN)) {
        return FAIL(error, ERROR_USAGE,
                    "the pipeline's output_sizes[0] is 0; it needs at least one");
    }
    if (!(shape->roles & UPLOADED)) {
        return FAIL(error, ERROR_USAGE,
                    "the pipeline's input_sizes[0] is %s; it needs an input with an element for "
                    "each index, or an in-place output",
                    shape->inputs ? "a constant" : "0");
    }
    for (size_t i = shape->inputs; i < shape->count; i++) {
        const Array *array = &shape->arrays[i];
        if (array->role == ROLE_REDUCTION && !pipeline->combine &&
            (value_size(array->type) < 4 || array->identity)) {
            return FAIL(error, ERROR_USAGE,
                        "the pipeline's output %zu is a reduction, so it needs `combine`, or else "
                        "a type of 32 or 64 bits in output_types and no identity to be a sum",
                        i - shape->inputs);
        }
    }
    if (shape->own_lengths && !shape->uncut) {
        return FAIL(error, ERROR_USAGE,
                    "the pipeline has `length`, so its range_multiple must be MEMSTRAT_UNCUT");
    }
    return shape->multiple <= MAX_ELEMENTS ||
           FAIL(error, ERROR_USAGE, "the pipeline's range_multiple is above the limit of %zu",
                MAX_ELEMENTS);
}

static bool check_steps(const memstrat_pipeline *pipeline, const Shape *shape, Error *error) {
    if (pipeline->steps > MAX_STEPS) {
        return FAIL(error, ERROR_USAGE, "the pipeline's steps is above the limit of %d", MAX_STEPS);
    }
    if (!pipeline->host_step) {
        return (pipeline->host_every == 0 && pipeline->host_share == 0) ||
               FAIL(error, ERROR_USAGE,
                    "the pipeline has host_every or host_share, but no host_step");
    }
    if (!(shape->roles & ROLE_IN_PLACE)) {
        return FAIL(error, ERROR_USAGE,
                    "the pipeline has a host_step, but no in-place output for it to change");
    }
    if (shape->own_lengths && pipeline->host_share != 1) {
        return FAIL(error, ERROR_USAGE,
                    "the pipeline has `length`, so its arrays stay whole and host_share must be 1");
    }
    return (pipeline->host_every > 0 && pipeline->host_share > 0 && pipeline->host_share <= 1) ||
           FAIL(error, ERROR_USAGE,
                "the pipeline's host_step needs host_every, and a host_share above 0 and up to 1");
}

bool pipeline_adopt(memstrat_pipeline *ours, const memstrat_pipeline *theirs, Error *error) {
    if (!struct_adopt(ours, sizeof *ours, SIZE_UP_TO(memstrat_pipeline, uses), theirs,
                      "memstrat_pipeline", error)) {
        return false;
    }
    ours->name = ours->name && ours->name[0] ? ours->name : "pipeline";
    if (strlen(ours->name) > MAX_NAME_LENGTH ||
        (ours->source_hash && strlen(ours->source_hash) > MAX_NAME_LENGTH)) {
        return FAIL(error, ERROR_USAGE,
                    "the pipeline's name or source_hash is longer than %d bytes", MAX_NAME_LENGTH);
    }
    if (ours->argument_size > MEMSTRAT_MAX_ARGUMENT_SIZE) {
        return FAIL(error, ERROR_USAGE, "the pipeline's argument_size is above the limit of %d",
                    MEMSTRAT_MAX_ARGUMENT_SIZE);
    }
    static const max_align_t zeros[MEMSTRAT_MAX_ARGUMENT_SIZE / sizeof(max_align_t)];
    ours->arguments = ours->arguments ? ours->arguments : zeros;
    if (ours->check > MEMSTRAT_CHECK_NEVER) {
        return FAIL(error, ERROR_USAGE, "the pipeline's check is unknown");
    }
    if (!ours->launch) {
        return FAIL(error, ERROR_USAGE, "the pipeline has no launch function");
    }
    if (!check_arrays(ours->input_sizes, ours->input_roles, true, error) ||
        !check_arrays(ours->output_sizes, ours->output_roles, false, error) ||
        !check_comparison(ours, error)) {
        return false;
    }
    Shape shape = shape_of(ours);
    return check_shape(ours, &shape, error) && check_steps(ours, &shape, error);
}
