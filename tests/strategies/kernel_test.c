// The launcher alone, against the formula written out plainly, at every alignment.
#include "support/measuring.h"
#include "workloads/vector_add/formula.h"

#include <math.h>
#include <string.h>

enum { ROOM = 64, GUARD = 0x5A };

TestSuite(kernel, .init = require_gpu);

static void check_launch(const Arrays *mapped, const size_t offsets[3], memstrat_range range) {
    float *a = (float *)mapped->data[0] + offsets[0];
    float *b = (float *)mapped->data[1] + offsets[1];
    float *c = (float *)mapped->data[2] + offsets[2];
    range.inputs[0] = a;
    range.inputs[1] = b;
    range.outputs[0] = c;
    vector_add_pipeline.fill(&range);
    memset(mapped->data[2], GUARD, ROOM * sizeof(float));

    float expected[ROOM];
    memset(expected, GUARD, sizeof expected);
    for (size_t i = 0; i < range.count; i++) {
        float x = a[i] + b[i];
        for (unsigned step = 0; step < range.work; step++) {
            x = fmaf(x, WORK_FACTOR, b[i]);
        }
        expected[offsets[2] + i] =
            is_touched(range.first + i, touch_threshold(range.touch)) ? x : 0;
    }
    bool ran = vector_add_launch(&range, NULL) == 0 && cudaStreamSynchronize(NULL) == cudaSuccess;
    cr_assert(ran && memcmp((const char *)expected, mapped->data[2], sizeof expected) == 0,
              "offsets %zu %zu %zu, first %zu, count %zu, work %u", offsets[0], offsets[1],
              offsets[2], range.first, range.count, range.work);
}

Test(kernel, any_offset_and_length_and_nothing_outside) {
    const memstrat_range shapes[] = {
        {.touch = 1},
        {.touch = 1, .work = 19, .block = 3},
        {.touch = 0.5, .first = TOUCH_BLOCK - 6}, // Block 0 is touched and block 1 is not.
        {.touch = 0.5, .work = 2, .first = ((size_t)1 << 33) + 2 * TOUCH_BLOCK - 9},
    };
    static const size_t counts[] = {1, 2, 3, 4, 5, 7, 8, 9, 33, 59};
    Guarded data;
    // With unified addressing, mapped memory has one address for both sides.
    guarded_open(&data, &vector_add_pipeline, ROOM, PINNED_MEMORY, 0);
    for (size_t combination = 0; combination < 64; combination++) {
        const size_t offsets[] = {combination % 4, combination / 4 % 4, combination / 16};
        for (size_t i = 0; i < COUNT_OF(shapes) * COUNT_OF(counts); i++) {
            memstrat_range range = shapes[i % COUNT_OF(shapes)];
            range.count = counts[i / COUNT_OF(shapes)];
            check_launch(&data.arrays, offsets, range);
        }
    }
    guarded_close(&data);
}
