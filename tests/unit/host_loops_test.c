#include "base/common.h"
#include "staging/host_copy.h"
#include "workloads/vector_add/formula.h"
#include "workloads/vector_add/host_loops.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

enum { LENGTH = 700 };

Test(host_loops, each_instruction_set_matches_the_formula_at_any_offset) {
    float a[LENGTH];
    float b[LENGTH];
    for (const HostLoops *loops = host_loops(); loops->name; loops++) {
        loops->fill(a, LENGTH, 0, 1);
        loops->fill(b, LENGTH, 0, 2);
        for (size_t trial = 0; trial < 200; trial++) {
            size_t first = trial % 19;
            size_t count = trial * 37 % (LENGTH - first);
            unsigned work = trial % 3 ? 0 : 5;
            float got[LENGTH] = {0};
            float expected[LENGTH] = {0};
            for (size_t i = first; i < first + count; i++) {
                expected[i] = a[i] + b[i];
                for (unsigned step = 0; step < work; step++) {
                    expected[i] = fmaf(expected[i], WORK_FACTOR, b[i]);
                }
            }
            loops->add(a + first, b + first, got + first, count, work, trial % 2);
            cr_assert(memcmp((char *)got, (char *)expected, sizeof got) == 0, "%s, trial %zu",
                      loops->name, trial);
        }
    }
}

Test(host_loops, the_most_work_stays_finite_and_depends_on_both_inputs_and_its_amount) {
    const float a[] = {1, -1, 1, 0.25F};
    const float b[] = {1, 1, -0.5F, 0.75F};
    float most[4];
    float one_less[4];
    host_loops()->add(a, b, most, 4, 1000000, false);
    host_loops()->add(a, b, one_less, 4, 999999, false);
    cr_assert(isfinite(most[0]) && most[0] != most[1] && most[0] != most[2] &&
              most[3] != one_less[3]);
}

Test(host_loops, copying_past_the_cache_is_copying) {
    char from[LENGTH];
    for (size_t i = 0; i < LENGTH; i++) {
        from[i] = (char)mix64(i + 1);
    }
    for (size_t trial = 0; trial < 300; trial++) {
        char got[LENGTH] = {0};
        char expected[LENGTH] = {0};
        copy_non_temporal(got + trial % 67, from + trial % 5, 2 * trial);
        memcpy(expected + trial % 67, from + trial % 5, 2 * trial);
        cr_assert_arr_eq(got, expected, LENGTH);
    }
}
