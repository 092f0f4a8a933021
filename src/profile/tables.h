// Containers for millions of items. Running out of memory sets `*failed`.
#pragma once

#include "base/common.h"

#include <stdlib.h>

#define LIST_OF(Type)                                                                              \
    struct {                                                                                       \
        Type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }
// Whether the item, which is the last argument, was added.
#define APPEND(list, failed, ...)                                                                  \
    (((list).count < (list).capacity ||                                                            \
      ((list).items = list_grown((list).items, &(list).capacity, sizeof *(list).items, failed),    \
       (list).count < (list).capacity)) &&                                                         \
     ((list).items[(list).count++] = (__VA_ARGS__), true))

void *list_grown(void *items, size_t *capacity, size_t size, bool *failed);

// Sorts items of up to 32 bytes by the uint64_t that each begins with. Unlike qsort it takes linear
// time and no second copy.
void sort_by_key(void *items, size_t count, size_t size);

// From keys to numbers. A key that was never set has 0.
typedef struct {
    struct TableSlot *slots; // For free().
    size_t count;
    size_t capacity;
} HashTable;

uint32_t table_get(const HashTable *table, uint64_t key);
void table_set(HashTable *table, uint64_t key, uint32_t value, bool *failed);
