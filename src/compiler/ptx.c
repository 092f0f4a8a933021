#include "compiler/ptx.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool in_symbol(char character) {
    return isalnum((unsigned char)character) || character == '_' || character == '$';
}

static void add_symbol(Text *out, const char *start) {
    size_t length = 0;
    while (in_symbol(start[length])) {
        length++;
    }
    text_append(out, start, length);
}

// What follows the whole symbol, at its first place from `start` to `end`; NULL if it has none.
static const char *after_symbol(const char *start, const char *end, const char *symbol) {
    size_t length = strlen(symbol);
    for (const char *at = start; (at = memmem(at, (size_t)(end - at), symbol, length)); at++) {
        if ((at == start || !in_symbol(at[-1])) && !in_symbol(at[length])) {
            return at + length;
        }
    }
    return NULL;
}

static const char *initial_value(const char *ptx, const char *variable) {
    const char *at = after_symbol(ptx, ptx + strlen(ptx), variable);
    at = at ? at + strcspn(at, "=\n") : NULL;
    return at && *at == '=' ? at + 1 + strspn(at + 1, " ") : NULL;
}

// Zeros at the end are left out.
bool ptx_read_bytes(const char *ptx, const char *variable, unsigned char *bytes, size_t count) {
    char *at = (char *)initial_value(ptx, variable);
    if (!at || *at != '{') {
        return false;
    }
    memset(bytes, 0, count);
    for (size_t i = 0; i < count && (*at == '{' || *at == ','); i++) {
        unsigned long value = strtoul(at + 1, &at, 10);
        if (value > UINT8_MAX) {
            return false;
        }
        bytes[i] = (unsigned char)value;
    }
    return *at == ',' || *at == '}';
}

void ptx_find_pointee(const char *ptx, const char *variable, Text *symbol) {
    const char *value = initial_value(ptx, variable);
    if (value) {
        add_symbol(symbol, strncmp(value, "generic(", 8) == 0 ? value + 8 : value);
    }
}

// The body of the next ".entry" or ".func" from `*at` on that has one. Its head starts at `*head`.
static bool next_body(const char **at, const char *kind, const char **head, const char **body) {
    for (*head = strstr(*at, kind); *head; *head = strstr(*head + 1, kind)) {
        *body = *head + strcspn(*head, "{;");
        const char *end = **body == '{' ? strstr(*body, "\n}") : NULL;
        if (end) {
            *at = end;
            return true;
        }
    }
    return false;
}

static bool find_kernel(const char *ptx, const char *kernel, const char **body, const char **end) {
    const char *head = NULL;
    for (*end = ptx; next_body(end, ".entry ", &head, body);) {
        if (after_symbol(head, head + strcspn(head, "("), kernel)) {
            return true;
        }
    }
    return false;
}

void ptx_find_address_taken(const char *ptx, const char *kernel, Text *symbol) {
    const char *body = NULL;
    const char *end = NULL;
    const char *move = find_kernel(ptx, kernel, &body, &end) ? strstr(body, "\tmov.") : NULL;
    const char *comma = move && move < end ? strstr(move, ", ") : NULL;
    if (comma) {
        add_symbol(symbol, comma + 2);
    }
}

static bool is_used(const char *ptx, const char *kernel, const char *symbol) {
    const char *head = NULL;
    const char *body = NULL;
    const char *end = NULL;
    if (!find_kernel(ptx, kernel, &body, &end)) {
        return false;
    }
    bool used = after_symbol(body, end, symbol) != NULL;
    bool calls = after_symbol(body, end, "call") != NULL;
    for (end = ptx; calls && !used && next_body(&end, ".func ", &head, &body);) {
        used = after_symbol(body, end, symbol) != NULL;
    }
    return used;
}

const char *ptx_next_unset(const char *ptx, const char *from, const char *kernel, const char *space,
                           Text *symbol) {
    for (const char *line = from; (line = strstr(line, "\n."));) {
        line++;
        size_t length = strcspn(line, "\n");
        const char *name = line + strcspn(line, "[;\n");
        if (!memmem(line, length, space, strlen(space)) || memchr(line, '=', length)) {
            continue;
        }
        while (name > line && in_symbol(name[-1])) {
            name--;
        }
        text_clear(symbol);
        add_symbol(symbol, name);
        if (symbol->length > 0 && is_used(ptx, kernel, text_string(symbol))) {
            return line;
        }
    }
    return NULL;
}
