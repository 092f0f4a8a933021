#include "compiler/expression.h"

#include "compiler/tokens.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 50 };

typedef struct {
    const char *text;
    Token token;
    LookUp look_up;
    const void *context;
    Error *error;
    bool only_checks;
} ExpressionParser;

static bool takes(ExpressionParser *reader, const char *sign) {
    bool is_there = token_is(reader->token, sign);
    reader->token = is_there ? token_after(reader->token) : reader->token;
    return is_there;
}

static bool refuse(const ExpressionParser *reader, const char *problem) {
    return FAIL(reader->error, ERROR_USAGE, "'%.100s' %s", reader->text, problem);
}

static bool cannot_evaluate(const ExpressionParser *reader, const char *problem) {
    return reader->only_checks || refuse(reader, problem);
}

static bool read_sum(ExpressionParser *reader, size_t depth, int64_t *value);

static bool read_factor(ExpressionParser *reader, size_t depth, int64_t *value) {
    if (depth < MAX_NESTING && takes(reader, "-")) {
        return read_factor(reader, depth + 1, value) &&
               (!__builtin_sub_overflow(0, *value, value) || cannot_evaluate(reader, "overflows"));
    }
    if (depth < MAX_NESTING && takes(reader, "(")) {
        return read_sum(reader, depth + 1, value) &&
               (takes(reader, ")") || refuse(reader, "lacks a closing parenthesis"));
    }
    Token token = reader->token;
    reader->token = token_after(token);
    if (token.kind == TOKEN_NAME) {
        return reader->look_up(reader->context,
                               label_of("%.*s", (int)min_size(token.length, 150), token.text).text,
                               value, reader->error);
    }
    char *end = NULL;
    errno = 0;
    bool is_hex = token.length > 2 && (token.text[1] == 'x' || token.text[1] == 'X');
    *value = strtoll(token.text, &end, is_hex ? 16 : 10);
    return (token.kind == TOKEN_LITERAL && end == token.text + token.length && errno == 0) ||
           refuse(reader, "is not an expression of whole numbers, n and scalars, with + - * / %");
}

static bool read_product(ExpressionParser *reader, size_t depth, int64_t *value) {
    bool ok = read_factor(reader, depth, value);
    for (char sign = *reader->token.text;
         ok && (takes(reader, "*") || takes(reader, "/") || takes(reader, "%"));
         sign = *reader->token.text) {
        int64_t other = 0;
        if (!read_factor(reader, depth, &other)) {
            return false;
        }
        if (sign == '*') {
            ok = !__builtin_mul_overflow(*value, other, value) ||
                 cannot_evaluate(reader, "overflows");
        } else if (other == 0 || (other == -1 && *value == INT64_MIN)) {
            ok = cannot_evaluate(reader, other ? "overflows" : "divides by zero");
        } else {
            *value = sign == '/' ? *value / other : *value % other;
        }
    }
    return ok;
}

static bool read_sum(ExpressionParser *reader, size_t depth, int64_t *value) {
    bool ok = read_product(reader, depth, value);
    for (char sign = *reader->token.text; ok && (takes(reader, "+") || takes(reader, "-"));
         sign = *reader->token.text) {
        int64_t other = 0;
        ok = read_product(reader, depth, &other) &&
             (!(sign == '+' ? __builtin_add_overflow(*value, other, value)
                            : __builtin_sub_overflow(*value, other, value)) ||
              cannot_evaluate(reader, "overflows"));
    }
    return ok;
}

static bool read_expression(ExpressionParser *reader, int64_t *value) {
    return read_sum(reader, 0, value) &&
           ((reader->token.kind == TOKEN_END && !strchr(reader->text, '#')) ||
            refuse(reader, "goes on after its expression"));
}

bool expression_evaluate(const char *text, LookUp look_up, const void *context, int64_t *value,
                         Error *error) {
    return read_expression(
        &(ExpressionParser){text, token_first(text), look_up, context, error, false}, value);
}

bool expression_check(const char *text, LookUp look_up, const void *context, Error *error) {
    return read_expression(
        &(ExpressionParser){text, token_first(text), look_up, context, error, true}, &(int64_t){0});
}

bool expression_mentions(const char *text, const char *name) {
    Token token = token_first(text ? text : "");
    while (token.kind != TOKEN_END && !token_is(token, name)) {
        token = token_after(token);
    }
    return token.kind != TOKEN_END;
}
