#include "measure/values.h"

#include "base/format.h"
#include "base/names.h"

#include <string.h>

#define DIGITS "0123456789"

__extension__ typedef unsigned __int128 Wide;

// Anything larger saturates here: far beyond every limit, yet with room for any unit's factor.
#define TOO_LARGE ((Wide)1 << 80)

typedef struct {
    const char *name;
    uint64_t factor;
} UnitSuffix;

static const UnitSuffix byte_units[] = {
    {"", 1},
    {"b", 1},
    {"k", KIB},
    {"m", MIB},
    {"g", GIB},
    {"t", GIB << 10},
    {"ki", KIB},
    {"mi", MIB},
    {"gi", GIB},
    {"ti", GIB << 10},
    {"kib", KIB},
    {"mib", MIB},
    {"gib", GIB},
    {"tib", GIB << 10},
    {"kb", 1000},
    {"mb", 1000000},
    {"gb", 1000000000},
    {"tb", 1000000000000},
    {0},
};
static const UnitSuffix element_units[] = {{"", 1},    {"k", KIB},       {"m", MIB},
                                           {"g", GIB}, {"t", GIB << 10}, {0}};
static const UnitSuffix count_units[] = {{"", 1}, {0}};
static const UnitSuffix percent_units[] = {{"%", 10000}, {0}};
static const UnitSuffix time_units[] = {{"", 1000000}, {"s", 1000000}, {"ms", 1000}, {0}};

static const struct {
    const UnitSuffix *units;
    const char *example;
} quantities[] = {
    [AS_COUNT] = {count_units, "a whole number such as 16"},
    [AS_ELEMENTS] = {element_units, "a whole number such as 1000000, 1e6 or 2^20"},
    [AS_BYTES] = {byte_units, "a size such as 64MiB"},
    [AS_PERCENT] = {percent_units, "a percentage with its sign, such as 5%"},
    [AS_SECONDS] = {time_units, "a time such as 2s or 500ms"},
    [AS_WORK] = {count_units, "a whole number or 'balanced'"},
};

// digits * 10^exponent
typedef struct {
    Wide digits;
    long exponent;
    bool grouped; // Like 1.000, which is a thousand in much of the world.
} Number;

static Wide saturated(Wide value) {
    return value < TOO_LARGE ? value : TOO_LARGE;
}

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

// Appends digits, which single underscores may separate, and returns how many there were.
static long read_digits(const char **at, Wide *value) {
    long count = 0;
    for (; is_digit(**at) || (count > 0 && **at == '_' && is_digit((*at)[1])); ++*at) {
        if (**at != '_') {
            *value = saturated(*value * 10 + (unsigned)(**at - '0'));
            count++;
        }
    }
    return count;
}

static bool read_power(const char **at, Number *number) {
    Wide base = number->digits;
    Wide power = 0;
    if (read_digits(at, &power) == 0) {
        return false;
    }
    number->digits = 1;
    for (Wide i = 0; i < power && i < 128; i++) {
        bool overflows = base > 0 && number->digits > TOO_LARGE / base;
        number->digits = overflows ? TOO_LARGE : number->digits * base;
    }
    return true;
}

static bool read_number(const char **at, Number *number) {
    long whole = read_digits(at, &number->digits);
    if (whole > 0 && **at == '^') {
        ++*at;
        return read_power(at, number);
    }
    if (**at == '.') {
        ++*at;
        number->exponent = -read_digits(at, &number->digits);
        number->grouped = whole > 0 && number->exponent == -3;
    }
    if (whole == 0 && number->exponent == 0) {
        return false;
    }
    if (**at != 'e' && **at != 'E') {
        return true;
    }
    ++*at;
    long sign = **at == '-' ? -1 : 1;
    *at += **at == '-' || **at == '+';
    Wide exponent = 0;
    long digits = read_digits(at, &exponent);
    number->exponent += sign * (long)(exponent < 1000 ? exponent : 1000);
    number->grouped = false;
    return digits > 0;
}

static const UnitSuffix *find_unit(const UnitSuffix *units, const char *text) {
    for (; units->name; units++) {
        if (name_find(text, &units->name, 1) == 0) {
            return units;
        }
    }
    return NULL;
}

bool is_byte_unit(const char *text) {
    return text[0] && find_unit(byte_units, text);
}

static Wide scaled(Number number, uint64_t factor, bool *exact) {
    *exact = true;
    if (number.digits == TOO_LARGE) {
        return TOO_LARGE;
    }
    Wide value = number.digits * factor;
    for (; number.exponent < 0; number.exponent++, value /= 10) {
        *exact &= value % 10 == 0;
    }
    for (; number.exponent > 0; number.exponent--) {
        value = saturated(value) * 10;
    }
    return value;
}

static Label show_limit(Quantity quantity, size_t limit) {
    if (quantity == AS_PERCENT || quantity == AS_SECONDS) {
        return quantity == AS_PERCENT ? label_of("%g%%", (double)limit / 1e4)
                                      : label_of("%g s", (double)limit / 1e6);
    }
    return quantity == AS_BYTES ? format_bytes(limit) : label_of("%zu", limit);
}

static Label trimmed(const char *text, size_t length) {
    size_t blanks = min_size(length, strspn(text, " \t"));
    while (length > blanks && strchr(" \t\r\n", text[length - 1])) {
        length--;
    }
    return label_of("%.*s", (int)(length - blanks), text + blanks);
}

static bool parse_part(const char *start, size_t length, ValueRule rule, size_t *value,
                       Error *error) {
    static const char *const balanced[] = {"balanced"};
    Label text = trimmed(start, length);
    if (length >= sizeof text.text) {
        return FAIL(error, ERROR_USAGE, "'%.20s...' is too long", start);
    }
    if (rule.quantity == AS_WORK && name_find(text.text, balanced, 1) == 0) {
        *value = WORK_BALANCED;
        return true;
    }
    if (strchr(text.text, ',')) {
        return FAIL(error, ERROR_USAGE,
                    "the comma in '%s' is ambiguous: write decimals with a point and thousands "
                    "with _",
                    text.text);
    }
    const char *at = text.text + (text.text[0] == '+');
    Number number = {0};
    const UnitSuffix *unit = read_number(&at, &number)
                                 ? find_unit(quantities[rule.quantity].units, at + strspn(at, " "))
                                 : NULL;
    if (!unit) {
        return FAIL(error, ERROR_USAGE, "'%s' is %s %s", text.text,
                    text.text[0] == '-' ? "negative; give" : "not",
                    quantities[rule.quantity].example);
    }
    bool exact = true;
    Wide result = scaled(number, unit->factor, &exact);
    bool may_round = unit->factor > 1 && rule.quantity != AS_ELEMENTS;
    if (unit->factor == 1 && number.grouped) {
        return FAIL(error, ERROR_USAGE, "the point in '%s' is ambiguous: write thousands with _",
                    text.text);
    }
    if (!exact && !may_round) {
        return FAIL(error, ERROR_USAGE, "'%s' is not a whole number", text.text);
    }
    if (result < rule.minimum || result > rule.maximum) {
        return FAIL(error, ERROR_USAGE, "'%s' is out of range: it must be from %s to %s", text.text,
                    show_limit(rule.quantity, rule.minimum).text,
                    show_limit(rule.quantity, rule.maximum).text);
    }
    *value = (size_t)result;
    return true;
}

bool parse_value(const char *text, ValueRule rule, size_t *value, Error *error) {
    return parse_part(text, strlen(text), rule, value, error);
}

bool list_add(List *list, size_t value, Error *error) {
    for (size_t i = 0; i < list->count; i++) {
        if (list->values[i] == value) {
            return true;
        }
    }
    if (list->count == MAX_LIST) {
        return FAIL(error, ERROR_USAGE, "a list may have at most %d values", MAX_LIST);
    }
    list->values[list->count++] = value;
    return true;
}

static bool append_range(const char *start, const char *dots, const char *end, ValueRule rule,
                         List *list, Error *error) {
    const char *colon = memchr(dots, ':', (size_t)(end - dots));
    size_t from = 0;
    size_t to = 0;
    size_t step = 4;
    if (!parse_part(start, (size_t)(dots - start), rule, &from, error) ||
        !parse_part(dots + 2, (size_t)((colon ? colon : end) - dots - 2), rule, &to, error) ||
        (colon && !parse_part(colon + 1, (size_t)(end - colon - 1), (ValueRule){AS_COUNT, 2, 1024},
                              &step, error))) {
        return false;
    }
    if (from == 0 || from > to || to == WORK_BALANCED || dots[2] == '.') {
        return FAIL(error, ERROR_USAGE, "a range goes from a number above 0 up to a larger one");
    }
    for (Wide value = from; value < to; value *= step) {
        if (!list_add(list, (size_t)value, error)) {
            return false;
        }
    }
    return list_add(list, to, error);
}

// 1,5G may be one and a half, and 100,000 a hundred thousand.
static bool may_be_one_number(const char *item, const char *comma) {
    size_t before = (size_t)(comma - item);
    size_t after = strspn(comma + 1, DIGITS);
    if (before == 0 || before > 3 || strspn(item, DIGITS) != before || after == 0) {
        return false;
    }
    const char *rest = comma + 1 + after;
    return (after > 1 && comma[1] == '0') || is_byte_unit(trimmed(rest, strcspn(rest, ",")).text);
}

bool parse_list(const char *text, ValueRule rule, List *list, Error *error) {
    for (const char *item = text, *end = NULL; !end || *end; item = end + 1) {
        end = item + strcspn(item, ",");
        const char *dots = strstr(item, "..");
        size_t value = 0;
        if (*end && may_be_one_number(item, end)) {
            return FAIL(error, ERROR_USAGE,
                        "the comma in '%.40s' is ambiguous: write decimals with a point, and give "
                        "each value of a list its unit",
                        item);
        }
        bool ok = dots && dots < end
                      ? append_range(item, dots, end, rule, list, error)
                      : parse_part(item, (size_t)(end - item), rule, &value, error) &&
                            list_add(list, value, error);
        if (!ok) {
            return false;
        }
    }
    return true;
}
