#include "base/escape.h"

#include "base/c_locale.h"

#include <string.h>
#include <wchar.h>

Character utf8_decode(const char *at) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const Character stray = {NOT_UTF8, 1};
    const unsigned char *bytes = (const unsigned char *)at;
    if (bytes[0] < 0x80) {
        return (Character){bytes[0], 1};
    }
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4) {
        return stray;
    }
    size_t length = 2 + (size_t)(bytes[0] >= 0xE0) + (size_t)(bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) {
            return stray;
        }
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    if (code < smallest[length] || code > 0x10FFFF || surrogate) {
        return stray;
    }
    return (Character){code, length};
}

static bool is_unsafe(uint32_t code) {
    bool control = code < 0x20 || (code >= 0x7F && code <= 0x9F);
    bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    bool not_xml = code == 0xFFFE || code == 0xFFFF;
    return control || reorders || not_xml || code == NOT_UTF8;
}

// wcwidth knows more than ASCII only in a UTF-8 locale, and the caller's may be any.
static int width_of_code(uint32_t code) {
    locale_t before = uselocale(newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0));
    int width = wcwidth((wchar_t)code);
    leave_c_locale(before);
    return width;
}

size_t display_width(const char *string) {
    size_t columns = 0;
    for (Character next; *string; string += next.length) {
        next = utf8_decode(string);
        int width = next.length == 1 || is_unsafe(next.code) ? 1 : width_of_code(next.code);
        columns += width < 0 ? 1 : (size_t)width;
    }
    return columns;
}

typedef void (*PutSpecial)(Text *out, char special);

static void escape(Text *out, const char *string, const char *specials, PutSpecial put_special) {
    while (*string) {
        Character character = utf8_decode(string);
        if (is_unsafe(character.code)) {
            text_put(out, strchr("\t\r\n", *string) ? " " : "?");
        } else if (put_special && strchr(specials, *string)) {
            put_special(out, *string);
        } else {
            text_append(out, string, character.length);
        }
        string += character.length;
    }
}

void escape_terminal(Text *out, const char *string) {
    escape(out, string, "", NULL);
}

static void put_entity(Text *out, char special) {
    if (special == '<') {
        text_put(out, "&lt;");
    } else if (special == '>') {
        text_put(out, "&gt;");
    } else if (special == '&') {
        text_put(out, "&amp;");
    } else {
        text_add(out, "&#%d;", special);
    }
}

void escape_html(Text *out, const char *string) {
    escape(out, string, "<>&\"'", put_entity);
}

static void put_markdown_special(Text *out, char special) {
    // Not every Markdown dialect honours a backslash before an HTML character.
    if (strchr("<>&", special)) {
        put_entity(out, special);
    } else {
        text_add(out, "\\%c", special);
    }
}

void escape_markdown(Text *out, const char *string) {
    escape(out, string, "<>&\\`*_[]|#~$", put_markdown_special);
}

static void put_doubled(Text *out, char special) {
    text_add(out, "%c%c", special, special);
}

void escape_csv(Text *out, const char *string) {
    // Spreadsheets run a field that starts with one of these, even after blanks or in quotes.
    char first = string[strspn(string, " \t\r\n")];
    bool formula = first != '\0' && strchr("=+-@", first);
    const char *quote = strpbrk(string, ",\";") ? "\"" : "";
    text_add(out, "%s%s", quote, formula ? "'" : "");
    escape(out, string, "\"", put_doubled);
    text_put(out, quote);
}

void escape_shell(Text *out, const char *string) {
    bool plain = true;
    for (const char *at = string; *at; at++) {
        plain &= strchr("/._-+,:=@%", *at) || (*at >= '0' && *at <= '9') ||
                 ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z');
    }
    Text safe = {0};
    escape_terminal(&safe, string);
    text_put(out, plain ? "" : "'");
    for (const char *at = text_string(&safe); *at; at++) {
        text_append(out, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    }
    text_put(out, plain ? "" : "'");
    out->failed |= safe.failed;
    text_free(&safe);
}
