#include "base/workload.h"
#include "measure/values.h"
#include "support/text_checks.h"

static ValueRule rule(Quantity quantity) {
    return (ValueRule){quantity, 1, MAX_ELEMENTS};
}

Test(values, as_people_type_them) {
    static const struct {
        Quantity quantity;
        const char *text;
        size_t value;
    } cases[] = {
        {AS_BYTES, "64M", 64 * MIB},    {AS_BYTES, "64 MiB", 64 * MIB},
        {AS_BYTES, "64mb", 64000000},   {AS_BYTES, "1.5GiB", 1536 * MIB},
        {AS_BYTES, " 4k\r", 4096},      {AS_BYTES, "4096", 4096},
        {AS_BYTES, ".5K", 512},         {AS_BYTES, "1.3KiB", 1331},
        {AS_BYTES, "2^10 KB", 1024000}, {AS_ELEMENTS, "1e6", 1000000},
        {AS_ELEMENTS, "2^20", MIB},     {AS_ELEMENTS, "1_000_000", 1000000},
        {AS_ELEMENTS, "2.5E+3", 2500},  {AS_ELEMENTS, "64M", 64 * MIB},
        {AS_COUNT, "010", 10},          {AS_PERCENT, "5%", 50000},
        {AS_PERCENT, "0.1 %", 1000},    {AS_SECONDS, "250ms", 250000},
        {AS_SECONDS, "1.5", 1500000},   {AS_WORK, "Balanced", WORK_BALANCED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t value = 0;
        Error error = {0};
        cr_assert(parse_value(cases[i].text, rule(cases[i].quantity), &value, &error), "%s",
                  error.text);
        cr_assert_eq(value, cases[i].value, "%s gave %zu", cases[i].text, value);
    }
}

Test(values, bad_ones_name_their_fault) {
    static const struct {
        Quantity quantity;
        const char *text;
        const char *fault;
    } cases[] = {
        {AS_BYTES, "0", "out of range"},
        {AS_BYTES, "-1M", "negative"},
        {AS_BYTES, "1,5G", "ambiguous"},
        {AS_BYTES, "64MiBx", "not a size"},
        {AS_BYTES, "", "not a size"},
        {AS_BYTES, "99999999999999999999999999999T", "out of range"},
        {AS_BYTES, "1e400", "out of range"},
        {AS_BYTES, "nan", "not a size"},
        {AS_BYTES, "1.5", "not a whole"},
        {AS_ELEMENTS, "2^64", "out of range"},
        {AS_ELEMENTS, "1.000", "ambiguous"},
        {AS_ELEMENTS, "18446744073709551617", "out of range"},
        {AS_ELEMENTS, "1e-1", "not a whole"},
        {AS_ELEMENTS, "1__0", "not a whole"},
        {AS_COUNT, "1e", "not a whole"},
        {AS_COUNT, "0x10", "not a whole"},
        {AS_COUNT, "1 2", "not a whole"},
        {AS_PERCENT, "5", "with its sign"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t value = 0;
        Error error = {0};
        cr_assert_not(parse_value(cases[i].text, rule(cases[i].quantity), &value, &error), "%s",
                      cases[i].text);
        assert_contains(error.text, cases[i].fault);
    }
}

Test(values, lists_and_ranges) {
    List list = {0};
    Error error = {0};
    cr_assert(parse_list("4KiB..1GiB", rule(AS_BYTES), &list, &error));
    cr_assert(list.count == 10 && list.values[1] == 16 * KIB && list.values[9] == GIB);
    list = (List){0};
    cr_assert(parse_list("1..10:2, 8,100", rule(AS_COUNT), &list, &error));
    cr_assert_arr_eq(list.values, ((size_t[]){1, 2, 4, 8, 10, 100, 0}), 7 * sizeof(size_t));
    static const char *const bad[] = {
        "1,5G", "100,000", "1K,", ",1K", "4K..1K", "1..4:1", "1..", "1...5K", "1..1T:2,3..1T:2"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_assert_not(parse_list(bad[i], rule(AS_BYTES), &(List){0}, &(Error){0}), "%s", bad[i]);
    }
}
