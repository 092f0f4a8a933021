// Option values as people type them. No locale is consulted, and nothing is rounded unasked.
#pragma once

#include "measure/measure.h"

typedef enum {
    AS_COUNT,    // 1000, 1_000, 1e3, 2^10
    AS_ELEMENTS, // A count, also with a binary K, M, G or T.
    AS_BYTES,    // 64M, 64 MiB, 64mb, 1.5GiB
    AS_PERCENT,  // 5%, in millionths.
    AS_SECONDS,  // 2, 0.5s, 300ms, in microseconds.
    AS_WORK,     // A count, or "balanced" for WORK_BALANCED.
} Quantity;

typedef struct {
    Quantity quantity;
    size_t minimum;
    size_t maximum;
} ValueRule;

// An error says what is wrong with the value; the caller names the option.
bool parse_value(const char *text, ValueRule rule, size_t *value, Error *error);
// Values and ranges with commas between. A..B goes in steps of 4x, and A..B:N in steps of Nx.
bool parse_list(const char *text, ValueRule rule, List *list, Error *error);

// For `--size 64 MiB`, which the shell splits in two.
bool is_byte_unit(const char *text);
