// A pipeline's arrays, wherever they live: first the inputs, then the outputs.
#pragma once

#include "gpu/compat.h"
#include "memstrat/memstrat.h"

enum { MAX_ARRAYS = 2 * MEMSTRAT_MAX_ARRAYS };

typedef struct {
    size_t inputs;
    size_t count;
    size_t element_size[MAX_ARRAYS];
    char *data[MAX_ARRAYS];
} Arrays;

// The sizes alone, with no data.
Arrays arrays_of(const memstrat_pipeline *pipeline);

// The same arrays, starting at element `first`.
Arrays arrays_from(const Arrays *arrays, size_t first);

// Lays `elements` of each array one after another, each at a multiple of 256 bytes from `memory`.
Arrays arrays_packed(const Arrays *shape, char *memory, size_t elements);
size_t arrays_packed_bytes(const Arrays *shape, size_t elements);
// The most elements that can be packed into `bytes`.
size_t arrays_packed_capacity(const Arrays *shape, size_t bytes);

// The copies that bring `elements` of every input, or output, from one place to the other.
Copies input_copies(const Arrays *to, const Arrays *from, size_t elements);
Copies output_copies(const Arrays *to, const Arrays *from, size_t elements);
