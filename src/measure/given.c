#include "measure/given.h"

#include "measure/inputs.h"

#include <string.h>

size_t given_place(const GivenInputs *given, size_t input_set, size_t element) {
    size_t turn = given->elements * 3 / 8 + 1; // Not a half, after which data might repeat itself.
    return (element + (input_set + 1) * turn) % given->elements;
}

static size_t input_set_of(const GivenInputs *given, uint64_t fill_seed) {
    size_t set = 0;
    while (set < SETUP_INPUTS && filling_for(given->seed, set).seed != fill_seed) {
        set++;
    }
    return set;
}

void given_fill(const GivenInputs *given, const memstrat_pipeline *pipeline,
                const memstrat_range *range) {
    size_t set = input_set_of(given, range->seed);
    for (size_t done = 0, count = 0; done < range->count; done += count) {
        size_t from = given_place(given, set, range->first + done);
        count = min_size(range->count - done, given->elements - from);
        for (size_t i = 0; i < MEMSTRAT_MAX_ARRAYS; i++) {
            size_t size = pipeline->input_sizes[i];
            if (range->inputs[i]) {
                memcpy((char *)range->inputs[i] + done * size, given->arrays[i] + from * size,
                       count * size);
            }
        }
    }
}
