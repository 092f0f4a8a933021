#include "compiler/tokens.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\f\v"

static bool in_name(char character) {
    return isalnum((unsigned char)character) || character == '_' || character == '$' ||
           (unsigned char)character >= 0x80;
}

static const char *past_quoted(const char *at) {
    char quote = *at++;
    while (*at && *at != quote && *at != '\n') {
        at += at[0] == '\\' && at[1] ? 2 : 1;
    }
    return at + (*at == quote);
}

static const char *past_raw_string(const char *quote) {
    Label ending = label_of(")%.*s\"", (int)min_size(16, strcspn(quote + 1, "(")), quote + 1);
    const char *end = strstr(quote, ending.text);
    return end ? end + strlen(ending.text) : quote + strlen(quote);
}

// True if it is a pragma. A line marker changes the place.
static bool read_directive(Token *token, const char *at) {
    token->rest = at + strcspn(at, "\n");
    at += 1 + strspn(at + 1, BLANKS);
    if (strncmp(at, "line ", 5) == 0) {
        char *after = NULL;
        token->place.line = strtoul(at + 5, &after, 10) - 1;
        if (after < token->rest && strncmp(after, " \"", 2) == 0) {
            token->place.file = after + 2;
            token->place.file_length = strcspn(after + 2, "\"\n");
        }
    }
    if (strncmp(at, "pragma", 6) != 0) {
        return false;
    }
    token->kind = TOKEN_PRAGMA;
    token->text = at + 6;
    token->length = (size_t)(token->rest - token->text);
    return true;
}

static void read_word(Token *token, const char *at) {
    const char *end = at;
    bool is_number = isdigit((unsigned char)*at);
    while (in_name(*end) || (is_number && (*end == '.' || (*end == '\'' && in_name(end[1]))))) {
        end++;
    }
    token->kind = is_number ? TOKEN_LITERAL : TOKEN_NAME;
    if (*end == '"' && end > at && end[-1] == 'R' && end - at <= 3) {
        token->kind = TOKEN_LITERAL;
        end = past_raw_string(end);
    } else if (end == at && (*at == '"' || *at == '\'')) {
        token->kind = TOKEN_LITERAL;
        end = past_quoted(at);
    } else if (end == at) {
        token->kind = *at ? TOKEN_SIGN : TOKEN_END;
        end += strncmp(at, "::", 2) == 0 || strncmp(at, "->", 2) == 0 ? 2 : *at != '\0';
    }
    token->text = at;
    token->length = (size_t)(end - at);
    token->rest = end;
}

static Token next_plain(Token token) {
    for (size_t i = 0; i < token.length; i++) {
        token.place.line += token.text[i] == '\n';
    }
    for (const char *at = token.rest;; at = token.rest) {
        for (; *at && strchr(BLANKS "\n", *at); at++) {
            token.place.line += *at == '\n';
        }
        if (*at != '#') {
            read_word(&token, at);
            return token;
        }
        if (read_directive(&token, at)) {
            return token;
        }
    }
}

// Some preprocessors leave the operator form of a pragma as it is.
Token token_after(Token token) {
    token = next_plain(token);
    if (!token_is(token, "_Pragma")) {
        return token;
    }
    Token string = next_plain(next_plain(token));
    if (string.kind != TOKEN_LITERAL || string.length < 2) {
        return token;
    }
    return (Token){TOKEN_PRAGMA, string.text + 1, string.length - 2, string.place,
                   next_plain(string).rest};
}

Token token_first(const char *source) {
    return token_after((Token){.place = {"", 0, 1}, .rest = source});
}

bool token_is(Token token, const char *text) {
    return token.kind != TOKEN_PRAGMA && token.length == strlen(text) &&
           strncmp(token.text, text, token.length) == 0;
}

// Angle brackets count only where no other kind is open, as they may be operators there.
Token token_closing(Token token) {
    bool angled = token_is(token, "<");
    for (long depth = 0, angles = 0; token.kind != TOKEN_END; token = token_after(token)) {
        if (token.kind != TOKEN_SIGN || token.length > 1) {
            continue;
        }
        depth += (strchr("([{", *token.text) != NULL) - (strchr(")]}", *token.text) != NULL);
        angles += angled && depth == 0 ? (*token.text == '<') - (*token.text == '>') : 0;
        if (depth < 0 || (depth == 0 && angles == 0)) {
            break;
        }
    }
    return token;
}

Label place_label(SourcePlace place) {
    size_t cut = place.file_length - min_size(place.file_length, 170);
    Label file =
        label_of("%s%.*s", cut ? "..." : "", (int)(place.file_length - cut), place.file + cut);
    return place.line ? label_of("%s(%zu)", file.text, place.line) : file;
}
