#include "compiler/ptx.h"

#include "base/format.h"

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

static const char *closing_brace(const char *at) {
    for (size_t depth = 0; (at = strpbrk(at, "{}")); at++) {
        depth = *at == '{' ? depth + 1 : depth - 1;
        if (depth == 0) {
            break;
        }
    }
    return at;
}

// The body of the next ".entry" or ".func" from `*at` on that has one. Its head starts at `*head`.
static bool next_body(const char **at, const char *kind, const char **head, const char **body) {
    for (*head = strstr(*at, kind); *head; *head = strstr(*head + 1, kind)) {
        *body = *head + strcspn(*head, "{;");
        const char *end = **body == '{' ? closing_brace(*body) : NULL;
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

bool ptx_mentions(const char *code, const char *word) {
    return after_symbol(code, code + strlen(code), word) != NULL;
}

// A function's name follows the parentheses of its result, if it has one.
static void add_function_name(Text *name, const char *head) {
    head += strlen(".func ");
    head += strspn(head, " \t");
    add_symbol(name, *head == '('
                         ? head + strcspn(head, ")") + strspn(head + strcspn(head, ")"), ") \t")
                         : head);
}

// A call through a pointer may lead to any function.
bool ptx_reach(const char *ptx, const char *kernel, Text *code) {
    const char *head = NULL;
    const char *body = NULL;
    const char *end = NULL;
    if (!find_kernel(ptx, kernel, &body, &end)) {
        return false;
    }
    text_add(code, "%.*s\f", (int)(end - body), body);
    Text taken = {0};
    Text name = {0};
    for (size_t length = 0; length < code->length && !taken.failed;) {
        length = code->length;
        bool calls_any = ptx_mentions(code->data, "callprototype");
        for (end = ptx; next_body(&end, ".func ", &head, &body);) {
            text_clear(&name);
            add_function_name(&name, head);
            Label place = label_of("%td", head - ptx);
            if (!ptx_mentions(text_string(&taken), place.text) &&
                (calls_any || name.length == 0 || ptx_mentions(code->data, name.data))) {
                text_add(&taken, "%s ", place.text);
                text_add(code, "%.*s\f", (int)(end - body), body);
            }
        }
    }
    bool ok = !code->failed && !taken.failed;
    text_free(&taken);
    text_free(&name);
    return ok;
}

bool ptx_next_variable(PtxVariable *variable) {
    static const char *const spaces[] = {[GLOBAL_SPACE] = ".global ",
                                         [CONSTANT_SPACE] = ".const ",
                                         [DYNAMIC_SHARED_SPACE] = ".extern .shared "};
    for (const char *line = variable->rest; (line = strstr(line, "\n."));) {
        line++;
        const char *end = line + strcspn(line, "[=;\n");
        const char *name = end;
        while (name > line && name[-1] == ' ') {
            name--;
        }
        while (name > line && in_symbol(name[-1])) {
            name--;
        }
        for (Space space = 0; space < COUNT_OF(spaces) && in_symbol(*name); space++) {
            if (memmem(line, (size_t)(name - line), spaces[space], strlen(spaces[space]))) {
                text_clear(&variable->symbol);
                add_symbol(&variable->symbol, name);
                variable->rest = end;
                variable->space = space;
                variable->has_value = end[strcspn(end, "=\n")] == '=';
                return !variable->symbol.failed;
            }
        }
    }
    return false;
}
