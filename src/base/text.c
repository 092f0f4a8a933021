#include "base/text.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(Text *text, size_t extra) {
    if (text->failed) {
        return false;
    }
    size_t needed = text->length + extra + 1;
    if (text->data && needed <= text->capacity) {
        return true;
    }
    size_t capacity = max_size(max_size(needed, 2 * text->capacity), 1024);
    char *data = realloc(text->data, capacity);
    if (!data) {
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void text_append(Text *text, const char *bytes, size_t length) {
    if (reserve(text, length)) {
        memcpy(text->data + text->length, bytes, length);
        text->length += length;
        text->data[text->length] = '\0';
    }
}

void text_put(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_repeat(Text *text, const char *string, size_t times) {
    for (size_t i = 0; i < times; i++) {
        text_put(text, string);
    }
}

void text_add_list(Text *text, const char *format, va_list arguments) {
    va_list copy;
    va_copy(copy, arguments);
    int length = vsnprintf(NULL, 0, format, copy);
    va_end(copy);
    text->failed |= length < 0;
    if (reserve(text, (size_t)length)) {
        vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
        text->length += (size_t)length;
    }
}

void text_add(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

const char *list_separator(size_t index, size_t count) {
    if (index == 0) {
        return "";
    }
    return index + 1 == count ? " and " : ", ";
}

const char *text_string(const Text *text) {
    return text->data ? text->data : "";
}

void text_clear(Text *text) {
    text->length = 0;
    if (text->data) {
        text->data[0] = '\0';
    }
}

void text_free(Text *text) {
    free(text->data);
    *text = (Text){0};
}

bool same_text(const char *a, const char *b) {
    return strcmp(a ? a : "", b ? b : "") == 0;
}

bool matches_pattern(const char *text, const char *pattern) {
    return text && fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

bool has_word(const char *list, const char *word, size_t length) {
    for (const char *at = list; at[1]; at += 1 + strcspn(at + 1, " ")) {
        if (strncmp(at + 1, word, length) == 0 && at[1 + length] == ' ') {
            return true;
        }
    }
    return false;
}

void text_add_item(Text *list, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_add_list(list, format, arguments);
    va_end(arguments);
    text_append(list, "", 1);
}

const char *text_next_item(const Text *list, const char *item) {
    size_t at = item ? (size_t)(item - list->data) + strlen(item) + 1 : 0;
    return at < list->length ? list->data + at : NULL;
}

const char **text_items(const Text *list, size_t *count) {
    const char **items = list->failed ? NULL : calloc(list->length + 1, sizeof *items);
    *count = 0;
    for (const char *item = NULL; items && (item = text_next_item(list, item));) {
        items[(*count)++] = item;
    }
    return items;
}

void text_free_for(Text *text, Text *out) {
    out->failed |= text->failed;
    text_free(text);
}
