#include "base/escape.h"

#include <criterion/criterion.h>

Test(text, a_width_counts_columns_and_not_characters) {
    cr_assert_eq(display_width("plain"), 5);
    cr_assert_eq(display_width("\u00B5s"), 2);
    cr_assert_eq(display_width("\u52A0\u7B97"), 4);
    cr_assert_eq(display_width("e\u0301"), 1);
    cr_assert_eq(display_width("\xFF\t\u2028"), 3); // Each is escaped to one character.
}
