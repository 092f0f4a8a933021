// What stands in for the host's code between the steps of a kernel that is being measured.
#include "base/shape.h"
#include "compiler/kernel.h"

#include <string.h>

// The first element goes to the end. It may be large, so it is carried there in pieces.
static void rotate(char *data, size_t count, size_t size) {
    char held[4096];
    for (size_t at = 0; at < size; at += sizeof held) {
        size_t bytes = min_size(sizeof held, size - at);
        memcpy(held, data + at, bytes);
        __asm__ volatile("" : : "r"(held) : "memory"); // A lone element is read and written too.
        if (bytes == size) {
            memmove(data, data + size, (count - 1) * size);
        }
        for (size_t i = 1; bytes < size && i < count; i++) {
            memcpy(data + (i - 1) * size + at, data + i * size + at, bytes);
        }
        memcpy(data + (count - 1) * size + at, held, bytes);
    }
}

// Moving whole elements needs no knowledge of their type, and makes no new values. Unlike a swap,
// a second turn does not undo the first.
static void take_turn(const memstrat_range *range) {
    const Kernel *kernel = range->user;
    Shape shape = shape_of(&kernel->pipeline);
    for (size_t i = shape.inputs; i < shape.count; i++) {
        const Array *array = &shape.arrays[i];
        if (array->role == ROLE_IN_PLACE) {
            rotate(range->outputs[i - shape.inputs], array_elements(array, range->count),
                   array->size);
        }
    }
}

void kernel_add_host_turns(Kernel *kernel, size_t every) {
    kernel->pipeline.host_step = take_turn;
    kernel->pipeline.host_every = every;
    kernel->pipeline.host_share = kernel->pipeline.length ? 1 : 0.01;
}
