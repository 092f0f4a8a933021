#include "base/shape.h"

static Array array_of(size_t size, memstrat_role role, Role plain) {
    switch (role.kind) {
    case MEMSTRAT_HALO:
        return (Array){.role = ROLE_IN, .size = size, .halo = role.length};
    case MEMSTRAT_CONSTANT:
    case MEMSTRAT_FROZEN:
        return (Array){.role = ROLE_CONSTANT,
                       .size = size,
                       .length = role.length,
                       .frozen = role.kind == MEMSTRAT_FROZEN};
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
    Shape shape = {.uncut = pipeline->range_multiple == MEMSTRAT_UNCUT,
                   .own_lengths = pipeline->length != NULL};
    shape.multiple = shape.uncut ? 1 : max_size(1, pipeline->range_multiple);
    for (size_t i = 0; i < MEMSTRAT_MAX_ARRAYS && pipeline->input_sizes[i]; i++) {
        shape.arrays[shape.count++] =
            array_of(pipeline->input_sizes[i], pipeline->input_roles[i], ROLE_IN);
    }
    shape.inputs = shape.count;
    for (size_t i = 0; i < MEMSTRAT_MAX_ARRAYS && pipeline->output_sizes[i]; i++) {
        shape.arrays[shape.count] =
            array_of(pipeline->output_sizes[i], pipeline->output_roles[i], ROLE_OUT);
        shape.arrays[shape.count].alignment = pipeline->output_alignments[i];
        shape.arrays[shape.count].is_signed = pipeline->output_is_signed[i];
        double own = pipeline->output_tolerances[i];
        shape.arrays[shape.count].tolerance =
            own > 0 ? (Tolerance){own, own}
                    : (Tolerance){pipeline->absolute_tolerance, pipeline->relative_tolerance};
        shape.arrays[shape.count++].type = pipeline->output_types[i];
    }
    for (size_t i = 0; i < shape.count; i++) {
        Array *array = &shape.arrays[i];
        shape.roles |= array->role;
        array->own_length = array->role & CUT ? pipeline->length : NULL;
        array->name =
            i < shape.inputs ? pipeline->input_names[i] : pipeline->output_names[i - shape.inputs];
        array->index = i;
        array->user = pipeline->user;
    }
    return shape;
}

// One element of each array that has one of the roles.
static size_t element_sizes(const Shape *shape, Role roles) {
    size_t bytes = 0;
    for (const Array *array = shape->arrays; array < shape->arrays + shape->count; array++) {
        bytes += array->role & roles ? array->size : 0;
    }
    return bytes;
}

static size_t largest_array_bytes(const Shape *shape, size_t count) {
    size_t bytes = 0;
    for (const Array *array = shape->arrays; array < shape->arrays + shape->count; array++) {
        bytes = max_size(bytes, array->role & CUT ? array_bytes(array, count) : 0);
    }
    return bytes;
}

void workload_count_bytes(Workload *workload, const Shape *shape) {
    if (shape->own_lengths) {
        workload->largest_array_bytes = largest_array_bytes(shape, workload->elements);
        workload->total_input_bytes = shape_bytes(shape, UPLOADED, workload->elements);
        workload->total_output_bytes = shape_bytes(shape, DOWNLOADED, workload->elements);
        workload->total_in_place_bytes = shape_bytes(shape, ROLE_IN_PLACE, workload->elements);
    }
}

Workload workload_of(const memstrat_pipeline *pipeline, size_t elements) {
    Shape shape = shape_of(pipeline);
    Workload workload = {
        .elements = elements,
        .passes = 1,
        .touch = 1,
        .input_bytes = element_sizes(&shape, UPLOADED),
        .output_bytes = element_sizes(&shape, DOWNLOADED),
        .in_place_bytes = element_sizes(&shape, ROLE_IN_PLACE),
        .steps = max_size(1, pipeline->steps),
        .host_every = pipeline->host_every,
        .host_share = pipeline->host_share,
    };
    for (const Array *array = shape.arrays; array < shape.arrays + shape.count; array++) {
        workload.element_bytes =
            max_size(workload.element_bytes, array->role & CUT ? array->size : 0);
    }
    workload_count_bytes(&workload, &shape);
    return workload;
}

size_t shape_bytes(const Shape *shape, Role roles, size_t elements) {
    size_t bytes = 0;
    for (const Array *array = shape->arrays; array < shape->arrays + shape->count; array++) {
        bytes += array->role & roles ? array_bytes(array, elements) : 0;
    }
    return bytes;
}

Label array_label(const Shape *shape, size_t index) {
    if (shape->arrays[index].name) {
        return label_of("%.40s", shape->arrays[index].name);
    }
    return index < shape->inputs ? label_of("input %zu", index)
                                 : label_of("output %zu", index - shape->inputs);
}

static bool takes_lengths(const Shape *shape, size_t count, const char *what, Error *error) {
    for (size_t i = 0; i < shape->count; i++) {
        const Array *array = &shape->arrays[i];
        size_t length = array_elements(array, count);
        size_t most = min_size(MAX_ELEMENTS, MAX_JOB_BYTES / MAX_ARRAYS / array->size);
        if (array->own_length && (length == 0 || length > most)) {
            return FAIL(error, ERROR_USAGE,
                        "%s is %zu, which gives %s a length of %zu; choose one for which every "
                        "length is from 1 to %zu",
                        what, count, array_label(shape, i).text, length, most);
        }
    }
    return true;
}

bool shape_takes(const Shape *shape, size_t elements, const char *what, Error *error) {
    size_t most = min_size(MAX_ELEMENTS, MAX_JOB_BYTES / max_size(1, element_sizes(shape, CUT)));
    if (elements == 0 || elements > most) {
        return FAIL(error, ERROR_USAGE, "%s is %zu; it must be from 1 to %zu", what, elements,
                    most);
    }
    if (shape->own_lengths) {
        return takes_lengths(shape, elements, what, error);
    }
    return elements % shape->multiple == 0 ||
           FAIL(error, ERROR_USAGE, "%s is %zu, but the pipeline takes only multiples of %zu", what,
                elements, shape->multiple);
}

bool shape_fits_plan(const Shape *shape, size_t count, size_t planned, Error *error) {
    if (!shape->own_lengths || count == 0 || count == planned) {
        return true;
    }
    for (size_t i = 0; i < shape->count; i++) {
        size_t length = array_elements(&shape->arrays[i], count);
        size_t room = array_elements(&shape->arrays[i], planned);
        if (length > room) {
            return FAIL(error, ERROR_USAGE,
                        "the count is %zu, which gives %s a length of %zu, but the plan has room "
                        "for %zu; make a plan for that count",
                        count, array_label(shape, i).text, length, room);
        }
    }
    return takes_lengths(shape, count, "the count", error);
}

typedef struct {
    const Shape *shape;
    size_t limit; // On the largest array's bytes.
    size_t count;
    size_t bytes; // Of all the arrays at that count.
} CountSearch;

// Returns false if the count is too large.
static bool consider(CountSearch *search, size_t count) {
    if (!shape_takes(search->shape, count, "", &(Error){0})) {
        return true;
    }
    if (largest_array_bytes(search->shape, count) > search->limit) {
        return false;
    }
    size_t bytes = shape_bytes(search->shape, CUT, count);
    if (bytes > search->bytes) {
        search->count = count;
        search->bytes = bytes;
    }
    return true;
}

// Powers of two come first, and then their odd multiples, for a pipeline that takes only multiples
// of 3 or of 1000. It works upward, so that a length such as n * n is not led to overflow.
size_t shape_count_for(const Shape *shape, size_t bytes) {
    CountSearch search = {shape, bytes};
    for (size_t odd = 1; odd < 1024 && search.count == 0; odd += 2) {
        for (size_t count = odd; count <= MAX_ELEMENTS; count *= 2) {
            if (!consider(&search, count) && search.count > 0) {
                break;
            }
        }
    }
    for (size_t step = search.count / 2; step > 0; step /= 2) {
        consider(&search, search.count + step);
    }
    return search.count;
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
        text_put(out, shape->own_lengths ? ",uncut,lengths" : ",uncut");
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
