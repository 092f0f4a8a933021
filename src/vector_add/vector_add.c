#include "vector_add/vector_add.h"

#include "vector_add/formula.h"
#include "vector_add/host_loops.h"

#include <string.h>

// From 2 MiB of output on, a core's share no longer fits its own cache.
#define ELEMENTS_PAST_CACHE ((size_t)1 << 19)

// How many of `left` elements lie before the next multiple of `period`.
static size_t until_boundary(size_t position, size_t period, size_t left) {
    size_t room = period - position % period;
    return room < left ? room : left;
}

void vector_add_fill(const memstrat_range *range) {
    const size_t period = (size_t)1 << 32; // The loop counts in 32 bits, which vectorises well.
    for (size_t done = 0, count = 0; done < range->count; done += count) {
        size_t position = range->first + done;
        count = until_boundary(position, period, range->count - done);
        for (size_t input = 0; input < 2; input++) {
            uint64_t key = (range->seed + 2 * (position / period) + input) * 0xD1342543DE82EF95U;
            host_loops()->fill((float *)range->inputs[input] + done, count, (uint32_t)position,
                               (uint32_t)(key >> 32));
        }
    }
}

void vector_add_expect(const memstrat_range *range) {
    const float *a = range->inputs[0];
    const float *b = range->inputs[1];
    float *c = range->outputs[0];
    uint32_t threshold = touch_threshold(range->touch);
    size_t block = threshold == UINT32_MAX ? SIZE_MAX : TOUCH_BLOCK;
    for (size_t done = 0, count = 0; done < range->count; done += count) {
        count = until_boundary(range->first + done, block, range->count - done);
        if (is_touched(range->first + done, threshold)) {
            host_loops()->add(a + done, b + done, c + done, count, range->work,
                              range->count >= ELEMENTS_PAST_CACHE);
        } else {
            memset(c + done, 0, count * sizeof *c);
        }
    }
}

const memstrat_pipeline vector_add_pipeline = {
    .struct_size = sizeof(memstrat_pipeline),
    .name = "vector add",
    .input_sizes = {sizeof(float), sizeof(float)},
    .output_sizes = {sizeof(float)},
    .output_types = {MEMSTRAT_FLOAT},
    .fill = vector_add_fill,
    .launch = vector_add_launch,
    .expect = vector_add_expect,
    .uses = MEMSTRAT_USES_WORK | MEMSTRAT_USES_TOUCH | MEMSTRAT_USES_BLOCK,
};
