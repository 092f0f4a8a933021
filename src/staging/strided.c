#include "staging/host_copy.h"

#include <string.h>

void strided_begin(Strided *array, const void *data, size_t bytes) {
    array->data = (char *)data;
    array->bytes = array->run = bytes;
    array->axes = 0;
}

void strided_add_outer_axis(Strided *array, size_t length, ptrdiff_t stride) {
    size_t last = array->axes - 1;
    array->bytes *= length;
    if (length == 1) {
        return;
    }
    if (array->axes == 0 && stride == (ptrdiff_t)array->run) {
        array->run *= length;
    } else if (array->axes > 0 &&
               stride == array->strides[last] * (ptrdiff_t)array->lengths[last]) {
        array->lengths[last] *= length;
    } else {
        array->lengths[array->axes] = length;
        array->strides[array->axes++] = stride;
    }
}

static char *run_at(const Strided *array, size_t run) {
    char *at = array->data;
    for (size_t axis = 0; axis < array->axes; run /= array->lengths[axis++]) {
        at += (ptrdiff_t)(run % array->lengths[axis]) * array->strides[axis];
    }
    return at;
}

// With a constant size, each copy is one instruction.
#define COPY_RUNS(size)                                                                            \
    for (size_t i = 0; i < runs; i++, to += to_step, from += from_step) {                          \
        memcpy(to, from, size);                                                                    \
    }

static void copy_runs(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                      size_t size, size_t runs) {
    switch (size) {
    case 1:
        COPY_RUNS(1) break;
    case 2:
        COPY_RUNS(2) break;
    case 4:
        COPY_RUNS(4) break;
    case 8:
        COPY_RUNS(8) break;
    default:
        COPY_RUNS(size)
    }
}

// Each turn takes a part of one run, or whole runs along the innermost axis.
static void copy(const Strided *array, size_t offset, char *packed, size_t bytes, bool gathers) {
    for (size_t end = offset + bytes; offset < end;) {
        size_t run = offset / array->run;
        size_t skipped = offset % array->run;
        size_t size = min_size(array->run - skipped, end - offset);
        bool along = size == array->run && array->axes > 0;
        size_t runs =
            along ? min_size((end - offset) / size, array->lengths[0] - run % array->lengths[0])
                  : 1;
        ptrdiff_t stride = along ? array->strides[0] : 0;
        char *spread = run_at(array, run) + skipped;
        if (gathers) {
            copy_runs(packed, (ptrdiff_t)size, spread, stride, size, runs);
        } else {
            copy_runs(spread, stride, packed, (ptrdiff_t)size, size, runs);
        }
        offset += runs * size;
        packed += runs * size;
    }
}

void strided_gather(const Strided *array, size_t offset, char *packed, size_t bytes) {
    copy(array, offset, packed, bytes, true);
}

void strided_scatter(const Strided *array, size_t offset, const char *packed, size_t bytes) {
    copy(array, offset, (char *)packed, bytes, false);
}
