#include "model/shape.h"

static Array array_of(size_t size, memstrat_role role, Role plain) {
    switch (role.kind) {
    case MEMSTRAT_HALO:
        return (Array){.role = ROLE_IN, .size = size, .halo = role.length};
    case MEMSTRAT_CONSTANT:
        return (Array){.role = ROLE_CONSTANT, .size = size, .length = role.length};
    case MEMSTRAT_IN_PLACE:
        return (Array){.role = ROLE_IN_PLACE, .size = size};
    case MEMSTRAT_REDUCTION:
        return (Array){
            .role = ROLE_REDUCTION, .size = size, .length = role.length, .identity = role.identity};
    default:
        return (Array){.role = plain, .size = size};
    }
}

Shape shape_of(const memstrat_pipeline *pipeline) {
    Shape shape = {.uncut = pipeline->range_multiple == MEMSTRAT_UNCUT};
    shape.multiple = shape.uncut ? 1 : max_size(1, pipeline->range_multiple);
    for (size_t i = 0; i < MEMSTRAT_MAX_ARRAYS && pipeline->input_sizes[i]; i++) {
        shape.arrays[shape.count++] =
            array_of(pipeline->input_sizes[i], pipeline->input_roles[i], ROLE_IN);
    }
    shape.inputs = shape.count;
    for (size_t i = 0; i < MEMSTRAT_MAX_ARRAYS && pipeline->output_sizes[i]; i++) {
        shape.arrays[shape.count] =
            array_of(pipeline->output_sizes[i], pipeline->output_roles[i], ROLE_OUT);
        shape.arrays[shape.count].tolerance =
            (Tolerance){pipeline->absolute_tolerance, pipeline->relative_tolerance};
        shape.arrays[shape.count++].type = pipeline->output_types[i];
    }
    for (size_t i = 0; i < shape.count; i++) {
        shape.roles |= shape.arrays[i].role;
    }
    return shape;
}

Workload workload_of(const memstrat_pipeline *pipeline, size_t elements) {
    Shape shape = shape_of(pipeline);
    Workload workload = {
        .elements = elements,
        .passes = 1,
        .touch = 1,
        .input_bytes = shape_bytes(&shape, UPLOADED, 1),
        .output_bytes = shape_bytes(&shape, DOWNLOADED, 1),
        .in_place_bytes = shape_bytes(&shape, ROLE_IN_PLACE, 1),
        .steps = max_size(1, pipeline->steps),
        .host_every = pipeline->host_every,
        .host_share = pipeline->host_share,
    };
    for (const Array *array = shape.arrays; array < shape.arrays + shape.count; array++) {
        workload.element_bytes =
            max_size(workload.element_bytes, array->role & CUT ? array->size : 0);
    }
    return workload;
}

size_t shape_bytes(const Shape *shape, Role roles, size_t elements) {
    size_t bytes = 0;
    for (const Array *array = shape->arrays; array < shape->arrays + shape->count; array++) {
        bytes += array->role & roles ? array_bytes(array, elements) : 0;
    }
    return bytes;
}

bool shape_takes(const Shape *shape, size_t elements, const char *what, Error *error) {
    size_t most = min_size(MAX_ELEMENTS, MAX_JOB_BYTES / max_size(1, shape_bytes(shape, CUT, 1)));
    if (elements == 0 || elements > most) {
        return FAIL(error, ERROR_USAGE, "%s is %zu; it must be from 1 to %zu", what, elements,
                    most);
    }
    return elements % shape->multiple == 0 ||
           FAIL(error, ERROR_USAGE, "%s is %zu, but the pipeline takes only multiples of %zu", what,
                elements, shape->multiple);
}

void shape_signature(const Shape *shape, Text *out) {
    static const char *const names[] = {[ROLE_IN] = "in",
                                        [ROLE_CONSTANT] = "constant",
                                        [ROLE_OUT] = "out",
                                        [ROLE_IN_PLACE] = "inplace",
                                        [ROLE_REDUCTION] = "reduction"};
    for (size_t i = 0; i < shape->count; i++) {
        const Array *array = &shape->arrays[i];
        text_add(out, "%s%s%zu", i ? "," : "", names[array->role], array->size);
        if (array->halo || array->length) {
            text_add(out, "%s%zu", array->halo ? "halo" : "x", array->halo + array->length);
        }
    }
    if (shape->uncut) {
        text_put(out, ",uncut");
    } else if (shape->multiple > 1) {
        text_add(out, ",multiple%zu", shape->multiple);
    }
}

size_t value_size(memstrat_type type) {
    static const size_t sizes[] = {
        [MEMSTRAT_BYTES] = 1, [MEMSTRAT_FLOAT] = 4, [MEMSTRAT_DOUBLE] = 8,  [MEMSTRAT_INT32] = 4,
        [MEMSTRAT_INT64] = 8, [MEMSTRAT_HALF] = 2,  [MEMSTRAT_BFLOAT16] = 2};
    return sizes[type];
}
