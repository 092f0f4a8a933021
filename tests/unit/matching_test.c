#include "measure/matching.h"

#include <criterion/criterion.h>
#include <math.h>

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

Test(matching, the_checksum_sees_order_but_not_cuts_or_nan_payloads) {
    const float values[][3] = {{1, 2, NAN}, {1, 2, -NAN}, {2, 1, NAN}};
    const char *first = (const char *)values[0];
    uint64_t whole = checksum_of(MEMSTRAT_FLOAT, first, 0, 12);
    cr_assert_eq(whole, checksum_of(MEMSTRAT_FLOAT, first, 0, 4) +
                            checksum_of(MEMSTRAT_FLOAT, first + 4, 4, 8));
    cr_assert_eq(whole, checksum_of(MEMSTRAT_FLOAT, (const char *)values[1], 0, 12));
    cr_assert_neq(whole, checksum_of(MEMSTRAT_FLOAT, (const char *)values[2], 0, 12));
}
