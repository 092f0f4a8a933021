#include "pipeline/arrays.h"

enum { ALIGNMENT = 256 }; // What cudaMalloc gives, and so what kernels may be tuned for.

_Static_assert(MAX_BATCH >= MEMSTRAT_MAX_ARRAYS, "a batch holds all inputs or all outputs");

Arrays arrays_of(const memstrat_pipeline *pipeline) {
    Arrays arrays = {0};
    for (size_t i = 0; i < MEMSTRAT_MAX_ARRAYS && pipeline->input_sizes[i]; i++) {
        arrays.element_size[arrays.count++] = pipeline->input_sizes[i];
    }
    arrays.inputs = arrays.count;
    for (size_t i = 0; i < MEMSTRAT_MAX_ARRAYS && pipeline->output_sizes[i]; i++) {
        arrays.element_size[arrays.count++] = pipeline->output_sizes[i];
    }
    return arrays;
}

Arrays arrays_from(const Arrays *arrays, size_t first) {
    Arrays rest = *arrays;
    for (size_t i = 0; i < rest.count; i++) {
        rest.data[i] += first * rest.element_size[i];
    }
    return rest;
}

Arrays arrays_packed(const Arrays *shape, char *memory, size_t elements) {
    Arrays packed = *shape;
    for (size_t i = 0; i < packed.count; i++) {
        packed.data[i] = memory;
        memory += round_up(elements * packed.element_size[i], ALIGNMENT);
    }
    return packed;
}

size_t arrays_packed_bytes(const Arrays *shape, size_t elements) {
    size_t bytes = 0;
    for (size_t i = 0; i < shape->count; i++) {
        bytes += round_up(elements * shape->element_size[i], ALIGNMENT);
    }
    return bytes;
}

size_t arrays_packed_capacity(const Arrays *shape, size_t bytes) {
    size_t fits = 0;
    for (size_t step = MAX_ELEMENTS; step > 0; step /= 2) {
        fits += arrays_packed_bytes(shape, fits + step) <= bytes ? step : 0;
    }
    return fits;
}

static Copies copies_of(const Arrays *to, const Arrays *from, size_t first_array, size_t end_array,
                        size_t elements) {
    Copies copies = {0};
    for (size_t i = first_array; i < end_array; i++, copies.count++) {
        copies.to[copies.count] = to->data[i];
        copies.from[copies.count] = from->data[i];
        copies.bytes[copies.count] = elements * to->element_size[i];
    }
    return copies;
}

Copies input_copies(const Arrays *to, const Arrays *from, size_t elements) {
    return copies_of(to, from, 0, to->inputs, elements);
}

Copies output_copies(const Arrays *to, const Arrays *from, size_t elements) {
    return copies_of(to, from, to->inputs, to->count, elements);
}
