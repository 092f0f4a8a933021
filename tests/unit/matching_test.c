#include "verify/matching.h"

#include "base/description.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

static bool matches(float got, float expected, double absolute, double relative) {
    Array output = {.type = MEMSTRAT_FLOAT, .tolerance = {absolute, relative}};
    return first_mismatch(&output, (const char *)&got, (const char *)&expected, sizeof got) ==
           NO_MISMATCH;
}

Test(matching, is_bit_for_bit_with_nan_by_class) {
    cr_assert(matches(NAN, -NAN, 0, 0) && matches(INFINITY, INFINITY, 0, 0));
    cr_assert_not(matches(0.0F, -0.0F, 0, 0) || matches(1, nextafterf(1, 2), 0, 0) ||
                  matches(0, 1e-45F, 0, 0));
}

Test(matching, no_tolerance_lets_nan_or_infinity_through) {
    cr_assert(matches(100.5F, 100, 0, 0.01) && matches(0.5F, 0, 0.5, 0) &&
              !matches(102, 100, 0.5, 0.01));
    cr_assert_not(matches(NAN, 1, 1e300, 1) || matches(1, NAN, 1e300, 1) ||
                  matches(1, INFINITY, 1, 1) || matches(-INFINITY, INFINITY, 1, 1));
}

Test(matching, halves_and_bfloat16s_are_numbers) {
    const struct {
        memstrat_type type;
        uint16_t bits;
        const char *text;
    } values[] = {
        {MEMSTRAT_HALF, 0xC100, "-2.5 (0xc100)"},
        {MEMSTRAT_HALF, 0x0001, "5.96046448e-08 (0x0001)"},
        {MEMSTRAT_HALF, 0x7C00, "inf (0x7c00)"},
        {MEMSTRAT_BFLOAT16, 0xC020, "-2.5 (0xc020)"},
        {MEMSTRAT_BFLOAT16, 0x7FC1, "nan (0x7fc1)"},
    };
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        Label described =
            describe_value(&(Array){.type = values[i].type}, (const char *)&values[i].bits);
        cr_assert_str_eq(described.text, values[i].text);
    }
}

Test(matching, the_checksum_sees_order_but_not_cuts_or_nan_payloads) {
    const float values[][3] = {{1, 2, NAN}, {1, 2, -NAN}, {2, 1, NAN}};
    const char *first = (const char *)values[0];
    uint64_t whole = checksum_of(MEMSTRAT_FLOAT, first, 0, 12);
    cr_assert_eq(whole, checksum_of(MEMSTRAT_FLOAT, first, 0, 4) +
                            checksum_of(MEMSTRAT_FLOAT, first + 4, 4, 8));
    cr_assert_eq(whole, checksum_of(MEMSTRAT_FLOAT, (const char *)values[1], 0, 12));
    cr_assert_neq(whole, checksum_of(MEMSTRAT_FLOAT, (const char *)values[2], 0, 12));
}

static int launch_nothing(const memstrat_range *range, struct CUstream_st *stream) {
    (void)range;
    (void)stream;
    return 0;
}

Test(matching, halves_take_a_tolerance_but_cannot_be_summed) {
    memstrat_pipeline pipeline = {.struct_size = sizeof pipeline,
                                  .input_sizes = {2},
                                  .output_sizes = {2},
                                  .output_types = {MEMSTRAT_HALF},
                                  .launch = launch_nothing,
                                  .relative_tolerance = 0.01};
    memstrat_pipeline adopted;
    Error error = {0};
    cr_assert(pipeline_adopt(&adopted, &pipeline, &error), "%s", error.text);
    pipeline.output_roles[0] = (memstrat_role){.kind = MEMSTRAT_REDUCTION, .length = 1};
    cr_assert_not(pipeline_adopt(&adopted, &pipeline, &error));
    cr_assert(strstr(error.text, "needs `combine`"), "%s", error.text);
}

Test(matching, an_absolute_tolerance_does_not_hide_a_small_sum) {
    const float sums[] = {6.6e-6F, -6.6e-4F};
    const char *bytes = (const char *)sums;
    Array array = {ROLE_OUT, sizeof(float), .type = MEMSTRAT_FLOAT, .tolerance = {1e-3, 1e-3}};
    cr_assert_eq(first_mismatch(&array, bytes + sizeof(float), bytes, sizeof(float)), NO_MISMATCH);
    array.role = ROLE_REDUCTION;
    cr_assert_eq(first_mismatch(&array, bytes + sizeof(float), bytes, sizeof(float)), 0);
}
