#include "base/arrays.h"

#include <string.h>

enum { ALIGNMENT = 256 }; // What cudaMalloc gives, and so what kernels may be tuned for.

Arrays arrays_part(const Arrays *arrays, size_t offset, size_t count) {
    Arrays part = *arrays;
    part.first += offset;
    part.count = count;
    for (size_t i = 0; i < part.shape->count; i++) {
        const Array *array = &part.shape->arrays[i];
        if (part.data[i] && (array->role & CUT)) {
            part.data[i] += offset * array->size;
        }
    }
    return part;
}

Arrays arrays_taking(Arrays arrays, const Arrays *other, Role roles) {
    for (size_t i = 0; i < arrays.shape->count; i++) {
        if (arrays.shape->arrays[i].role & roles) {
            arrays.data[i] = other->data[i];
        }
    }
    return arrays;
}

static size_t room_before(const Array *array) {
    return round_up(array->halo * array->size, ALIGNMENT);
}

static size_t room_for(const Array *array, size_t count) {
    return room_before(array) +
           round_up(array_bytes(array, count) + array->halo * array->size, ALIGNMENT);
}

Arrays arrays_packed(const Arrays *like, char *memory) {
    return arrays_in_slot(like, memory, like->count);
}

Arrays arrays_in_slot(const Arrays *like, char *slot, size_t capacity) {
    Arrays packed = *like;
    for (size_t i = 0; i < packed.shape->count; i++) {
        const Array *array = &packed.shape->arrays[i];
        if (array->role & CUT) {
            packed.data[i] = slot + room_before(array);
            slot += room_for(array, capacity);
        }
    }
    return packed;
}

size_t packed_bytes(const Shape *shape, size_t elements) {
    size_t bytes = 0;
    for (const Array *array = shape->arrays; array < shape->arrays + shape->count; array++) {
        bytes += array->role & CUT ? room_for(array, elements) : 0;
    }
    return bytes;
}

size_t packed_capacity(const Shape *shape, size_t bytes) {
    if (shape->own_lengths) {
        return MAX_ELEMENTS;
    }
    size_t most = min_size(bytes, MAX_JOB_BYTES) / max_size(1, shape_bytes(shape, CUT, 1));
    size_t fits = 0;
    for (size_t step = MAX_ELEMENTS; step > 0; step /= 2) {
        fits += fits + step <= most && packed_bytes(shape, fits + step) <= bytes ? step : 0;
    }
    return fits - fits % shape->multiple;
}

Arrays arrays_whole(const Arrays *like, Role role, char *memory) {
    Arrays whole = *like;
    for (size_t i = 0; i < whole.shape->count; i++) {
        const Array *array = &whole.shape->arrays[i];
        if (array->role == role) {
            whole.data[i] = memory;
            memory += room_for(array, array->length);
        }
    }
    return whole;
}

size_t whole_bytes(const Shape *shape, Role role) {
    size_t bytes = 0;
    for (const Array *array = shape->arrays; array < shape->arrays + shape->count; array++) {
        bytes += array->role == role ? room_for(array, array->length) : 0;
    }
    return bytes;
}

Copies arrays_copies(const Arrays *to, const Arrays *from, Role roles) {
    Copies copies;
    copies.count = 0;
    for (size_t i = 0; i < to->shape->count; i++) {
        const Array *array = &to->shape->arrays[i];
        if (!(array->role & roles)) {
            continue;
        }
        size_t before = min_size(array->halo, from->first) * array->size;
        size_t after = min_size(array->halo, from->total - from->first - from->count) * array->size;
        copies.to[copies.count] = to->data[i] - before;
        copies.from[copies.count] = from->data[i] - before;
        copies.bytes[copies.count++] = before + array_bytes(array, from->count) + after;
    }
    return copies;
}

Copies copies_joined(const Copies *copies) {
    Copies joined = *copies;
    joined.count = min_size(1, copies->count);
    for (size_t i = 1; i < copies->count; i++) {
        size_t last = joined.count - 1;
        size_t distance = (uintptr_t)copies->to[i] - (uintptr_t)joined.to[last];
        if (distance - joined.bytes[last] < ALIGNMENT) {
            joined.bytes[last] = distance + copies->bytes[i];
        } else {
            joined.to[joined.count] = copies->to[i];
            joined.from[joined.count] = copies->from[i];
            joined.bytes[joined.count++] = copies->bytes[i];
        }
    }
    return joined;
}

size_t copies_bytes(const Copies *copies) {
    size_t bytes = 0;
    for (size_t i = 0; i < copies->count; i++) {
        bytes += copies->bytes[i];
    }
    return bytes;
}

void copies_by_memcpy(const Copies *copies) {
    for (size_t i = 0; i < copies->count; i++) {
        memcpy(copies->to[i], copies->from[i], copies->bytes[i]);
    }
}
