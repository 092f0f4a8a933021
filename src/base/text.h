// A growing string. Running out of memory sets `failed` and drops later additions, so that a
// writer checks once, at the end.
#pragma once

#include "base/common.h"

#include <stdarg.h>

typedef struct {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
} Text;

void text_append(Text *text, const char *bytes, size_t length);
void text_put(Text *text, const char *string);
void text_repeat(Text *text, const char *string, size_t times);
PRINTF_LIKE(2) void text_add(Text *text, const char *format, ...);
void text_add_list(Text *text, const char *format, va_list arguments);
// What goes before item `index` of `count` in "a, b and c".
const char *list_separator(size_t index, size_t count);

// NULL counts as "".
bool same_text(const char *a, const char *b);
// As in a shell, with patterns such as @(a|b) too. NULL matches nothing.
bool matches_pattern(const char *text, const char *pattern);

// Whether a list with a space on each side of each word has this one.
bool has_word(const char *list, const char *word, size_t length);

// A text can hold a list of strings, each ending in a zero. NULL comes before the first and after
// the last.
PRINTF_LIKE(2) void text_add_item(Text *list, const char *format, ...);
const char *text_next_item(const Text *list, const char *item);
// As for argv. Free the array; it is NULL if memory ran out, now or earlier.
const char **text_items(const Text *list, size_t *count);

// Never NULL.
const char *text_string(const Text *text);
// Empties the text but remembers a failure.
void text_clear(Text *text);
void text_free(Text *text);
// Frees a text that was a step toward `out`, which has failed if that did.
void text_free_for(Text *text, Text *out);
