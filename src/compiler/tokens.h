// The words of preprocessed source, each with the place that it came from.
#pragma once

#include "base/format.h"

typedef enum { TOKEN_END, TOKEN_NAME, TOKEN_LITERAL, TOKEN_SIGN, TOKEN_PRAGMA } TokenKind;

typedef struct {
    const char *file;
    size_t file_length;
    size_t line; // 0 for what was given from outside; `file` then names it.
} SourcePlace;

// It is also the reader's position, so a copy can look ahead.
typedef struct {
    TokenKind kind;
    const char *text; // Of a pragma, what follows that word.
    size_t length;
    SourcePlace place;
    const char *rest;
} Token;

Token token_first(const char *source);
Token token_after(Token token);
bool token_is(Token token, const char *text);
// The token that closes the bracket which this one opens, or the end.
Token token_closing(Token token);

// Such as "kernel.cu(3)".
Label place_label(SourcePlace place);
