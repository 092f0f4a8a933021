// Takes the place of src/vector_add/kernel.cu. Like it, this reads only the touched blocks.
#include "base/common.h"
#include "sim/sim.h"
#include "vector_add/formula.h"
#include "vector_add/vector_add.h"

static void *reach(void *array, size_t first, size_t count, bool writing) {
    return sim_reach((float *)array + first, count * sizeof(float), writing);
}

static void kernel(const memstrat_range *range) {
    memstrat_range block = *range;
    for (size_t done = 0; done < range->count; done += block.count) {
        block.first = range->first + done;
        block.count = min_size(range->count - done, TOUCH_BLOCK - block.first % TOUCH_BLOCK);
        bool touched = is_touched(block.first, touch_threshold(range->touch));
        for (size_t i = 0; i < 2; i++) {
            block.inputs[i] = touched ? reach(range->inputs[i], done, block.count, false) : NULL;
        }
        block.outputs[0] = reach(range->outputs[0], done, block.count, true);
        if (!block.outputs[0] || (touched && (!block.inputs[0] || !block.inputs[1]))) {
            return;
        }
        vector_add_expect(&block);
    }
}

int vector_add_launch(const memstrat_range *range, struct CUstream_st *stream) {
    return sim_launch(kernel, range, stream);
}
