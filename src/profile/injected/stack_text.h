// The pieces of an EVENT_STACK's key and text that both kinds of frame share.
#pragma once

#include "base/text.h"

#include <string.h>

static inline uint64_t stack_key_add(uint64_t key, uint64_t value) {
    key = (key ^ value) * 0x9E3779B97F4A7C15U;
    return key ^ (key >> 32);
}

static inline uint64_t stack_key_of(const char *bytes, size_t length) {
    uint64_t key = length;
    size_t at = 0;
    for (uint64_t word = 0; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        key = stack_key_add(key, word);
    }
    for (; at < length; at++) {
        key = stack_key_add(key, (unsigned char)bytes[at]);
    }
    return key;
}

static inline void stack_text_add(Text *text, char byte) {
    const char *escape = byte == '\t' ? "\\t" : byte == '\n' ? "\\n" : byte == '\\' ? "\\\\" : NULL;
    text_append(text, escape ? escape : &byte, escape ? 2 : 1);
}
