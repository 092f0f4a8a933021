// A range of a pipeline's arrays, wherever they live, and the copies that move it.
#pragma once

#include "base/device_facts.h"
#include "base/shape.h"

typedef struct {
    const Shape *shape;
    char *data[MAX_ARRAYS]; // Each points at element `first`; constants and reductions are whole.
    size_t first;
    size_t count;
    size_t total;  // Elements in the execution that this is a part of.
    size_t origin; // Added to the `first` that the pipeline sees.
    const void *arguments;
} Arrays;

// Elements [offset, offset + count) of the range.
Arrays arrays_part(const Arrays *arrays, size_t offset, size_t count);
// The same range, with the arrays that have one of the roles taken from `other`.
Arrays arrays_taking(Arrays arrays, const Arrays *other, Role roles);

// The same range at another place: the arrays that are cut lie one after another in `memory`, each
// with room for its halo and at a multiple of 256 bytes.
Arrays arrays_packed(const Arrays *like, char *memory);
// The same in a slot that is laid out for `capacity` elements.
Arrays arrays_in_slot(const Arrays *like, char *slot, size_t capacity);
size_t packed_bytes(const Shape *shape, size_t elements);
// The most elements that can be packed into `bytes`, as a multiple that the shape takes. Arrays
// with their own lengths go whole or not at all, so for them it sets no limit.
size_t packed_capacity(const Shape *shape, size_t bytes);

// The same for the arrays of one role that is not cut.
Arrays arrays_whole(const Arrays *like, Role role, char *memory);
size_t whole_bytes(const Shape *shape, Role role);

typedef struct {
    void *to[MAX_ARRAYS];
    void *from[MAX_ARRAYS];
    size_t bytes[MAX_ARRAYS];
    size_t count;
} Copies;

// What brings the arrays that have one of the roles, with their halos, from one place to the other.
Copies arrays_copies(const Arrays *to, const Arrays *from, Role roles);
// Between two packed places, joins the copies that only padding separates.
Copies copies_joined(const Copies *copies);
size_t copies_bytes(const Copies *copies);
void copies_by_memcpy(const Copies *copies);
