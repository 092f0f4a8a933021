// Numbers and lists as people type them. No locale is consulted, and nothing is rounded unasked.
#pragma once

#include "base/error.h"

enum { MAX_LIST = 64 };
#define WORK_BALANCED SIZE_MAX

// An empty list stands for the default.
typedef struct {
    size_t values[MAX_LIST];
    size_t count;
} List;

static inline List list_of_one(size_t value) {
    return (List){.values = {value}, .count = 1};
}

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

// An error says what is wrong with the value; the caller says whose it is.
bool parse_value(const char *text, ValueRule rule, size_t *value, Error *error);
// Adds values and ranges with commas between. A..B goes in steps of 4x, and A..B:N in steps of Nx.
bool parse_list(const char *text, ValueRule rule, List *list, Error *error);
// Adds the value unless the list has it.
bool list_add(List *list, size_t value, Error *error);

// For `--size 64 MiB`, which the shell splits in two.
bool is_byte_unit(const char *text);
