#include "workloads/workloads.h"

#include "workloads/vector_add/formula.h"
#include "workloads/vector_add/host_loops.h"

#include <string.h>

// From 2 MiB of output on, a core's share no longer fits its own cache.
#define ELEMENTS_NON_TEMPORAL ((size_t)1 << 19)

// How many of `left` elements lie before the next multiple of `period`.
static size_t until_boundary(size_t position, size_t period, size_t left) {
    size_t room = period - position % period;
    return room < left ? room : left;
}

static void vector_add_fill(const memstrat_range *range) {
    for (size_t input = 0; input < 2; input++) {
        random_floats(range->inputs[input], range->first, range->count, range->seed, input);
    }
}

// A smaller range counts too, if it is one of many that a core will do.
static bool outgrows_the_cache(const memstrat_range *range) {
    size_t total = range->before + range->count + range->after;
    return range->count >= ELEMENTS_NON_TEMPORAL ||
           (range->count >= ELEMENTS_NON_TEMPORAL / 16 && total >= 16 * ELEMENTS_NON_TEMPORAL);
}

static void vector_add_expect(const memstrat_range *range) {
    const float *a = range->inputs[0];
    const float *b = range->inputs[1];
    float *c = range->outputs[0];
    uint32_t threshold = touch_threshold(range->touch);
    size_t block = threshold == UINT32_MAX ? SIZE_MAX : TOUCH_BLOCK;
    for (size_t done = 0, count = 0; done < range->count; done += count) {
        count = until_boundary(range->first + done, block, range->count - done);
        if (is_touched(range->first + done, threshold)) {
            host_loops()->add(a + done, b + done, c + done, count, range->work,
                              outgrows_the_cache(range));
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
    .replayable = 1,
};
