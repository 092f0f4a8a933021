#include "compiler/dtype.h"

#include <ctype.h>
#include <string.h>

bool multiply_size(size_t *product, size_t factor) {
    return !__builtin_mul_overflow(*product, factor, product) && *product <= SIZE_MAX / 4;
}

bool literal_has_next(Literal *literal, const char *word) {
    while (literal->at < literal->end && isspace((unsigned char)*literal->at)) {
        literal->at++;
    }
    return (size_t)(literal->end - literal->at) >= strlen(word) &&
           memcmp(literal->at, word, strlen(word)) == 0;
}

bool literal_take(Literal *literal, const char *word) {
    bool found = literal_has_next(literal, word);
    literal->at += found ? strlen(word) : 0;
    return found;
}

bool literal_take_comma_before(Literal *literal, const char *closing) {
    return literal_take(literal, ",") || literal_has_next(literal, closing);
}

bool literal_take_number(Literal *literal, size_t *number) {
    literal_has_next(literal, "");
    const char *start = literal->at;
    for (*number = 0; literal->at < literal->end && isdigit((unsigned char)*literal->at);) {
        if (!multiply_size(number, 10)) {
            return false;
        }
        *number += (size_t)(*literal->at++ - '0');
    }
    return literal->at > start;
}

bool literal_take_string(Literal *literal, Literal *inside) {
    literal_take(literal, "u"); // Python 2 wrote it before some strings.
    if (!literal_take(literal, "'") && !literal_take(literal, "\"")) {
        return false;
    }
    char quote = literal->at[-1];
    inside->at = literal->at;
    while (literal->at < literal->end && *literal->at != quote) {
        literal->at += *literal->at == '\\' && literal->at + 1 < literal->end ? 2 : 1;
    }
    inside->end = literal->at;
    return literal_take(literal, (char[]){quote, '\0'});
}

bool literal_take_axes(Literal *literal, Axes *axes) {
    axes->count = 0;
    bool ok = literal_take(literal, "(");
    while (ok && !literal_take(literal, ")")) {
        ok = axes->count < MAX_AXES && literal_take_number(literal, &axes->lengths[axes->count++]);
        literal_take(literal, "L"); // Python 2's long integer.
        ok = ok && literal_take_comma_before(literal, ")");
    }
    return ok;
}
