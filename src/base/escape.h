// Writes text of unknown origin so that it stays text. Every form turns control characters and
// bytes that are not UTF-8 into '?', and tabs and line breaks into spaces.
#pragma once

#include "base/text.h"

#define NOT_UTF8 UINT32_MAX

typedef struct {
    uint32_t code; // NOT_UTF8 for a stray byte.
    size_t length;
} Character;

Character utf8_decode(const char *at);
// The columns that it takes in a terminal, once escaped.
size_t display_width(const char *string);

void escape_terminal(Text *out, const char *string);
void escape_html(Text *out, const char *string); // Also for SVG and for quoted attributes.
void escape_markdown(Text *out, const char *string);
void escape_csv(Text *out, const char *string);   // One whole field.
void escape_shell(Text *out, const char *string); // One word.
