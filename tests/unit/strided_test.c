#include "staging/host_copy.h"
#include "support/random.h"

#include <criterion/criterion.h>

enum { ROOM = 1 << 17, MIDDLE = ROOM / 2 };

static char memory[ROOM];
static char packed[ROOM];

// Three axes, with gaps and in either direction, in two parts that split an item.
Test(strided, gathers_and_scatters_any_part) {
    for (uint64_t seed = 0; seed < 300; seed++) {
        Random random = {seed};
        size_t item = random_between(&random, 1, 9);
        size_t lengths[3];
        ptrdiff_t strides[3];
        Strided array;
        strided_begin(&array, memory + MIDDLE, item);
        for (size_t axis = 0, reach = item; axis < 3; axis++) {
            size_t stride = reach * random_between(&random, 1, 2);
            lengths[axis] = random_between(&random, 1, 6);
            strides[axis] = random_bits(&random) % 4 ? (ptrdiff_t)stride : -(ptrdiff_t)stride;
            reach = stride * lengths[axis];
            strided_add_outer_axis(&array, lengths[axis], strides[axis]);
        }
        for (size_t i = 0; i < array.bytes; i++) {
            packed[i] = (char)random_bits(&random);
        }
        size_t cut = random_between(&random, 0, array.bytes);
        strided_scatter(&array, 0, packed, cut);
        strided_scatter(&array, cut, packed + cut, array.bytes - cut);
        strided_gather(&array, cut / 2, packed + MIDDLE, array.bytes - cut / 2);
        bool right = memcmp(packed + MIDDLE, packed + cut / 2, array.bytes - cut / 2) == 0;
        for (size_t i = 0; i < array.bytes; i++) {
            ptrdiff_t at = MIDDLE + (ptrdiff_t)(i % item);
            for (size_t axis = 0, index = i / item; axis < 3; index /= lengths[axis++]) {
                at += (ptrdiff_t)(index % lengths[axis]) * strides[axis];
            }
            right &= memory[at] == packed[i];
        }
        cr_assert(right, "seed %zu", (size_t)seed);
    }
}

Test(host_copies, keep_to_their_bytes_at_every_alignment) {
    static char from[40000];
    static char to[sizeof from];
    for (size_t i = 0; i < sizeof from; i++) {
        from[i] = (char)(1 + mix64(i + 1) % 100);
    }
    for (size_t i = 0; i < 400; i++) {
        size_t start = 1 + i / 2 % 67;
        size_t bytes = i < 200 ? i : mix64(i) % (sizeof from - 100);
        memset(to, 0, sizeof to);
        (i % 2 && can_demote() ? copy_and_demote : copy_non_temporal)(to + start, from + 3, bytes);
        cr_assert(memcmp(to + start, from + 3, bytes) == 0 && !to[start - 1] && !to[start + bytes]);
    }
}
