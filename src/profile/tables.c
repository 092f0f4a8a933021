#include "profile/tables.h"

#include <string.h>

enum { MAX_ITEM = 32, FEW_ITEMS = 32, DIGITS = 256 };

struct TableSlot {
    uint64_t key;
    uint32_t value;
    bool is_taken;
};

void *list_grown(void *items, size_t *capacity, size_t size, bool *failed) {
    size_t wanted = 2 * *capacity + 16;
    void *grown = wanted < UINT32_MAX ? realloc(items, wanted * size) : NULL;
    if (!grown) {
        *failed = true;
        return items;
    }
    *capacity = wanted;
    return grown;
}

static uint64_t key_of(const char *item) {
    uint64_t key;
    memcpy(&key, item, sizeof key);
    return key;
}

static void swap(char *a, char *b, size_t size) {
    char kept[MAX_ITEM];
    if (a != b) {
        memcpy(kept, a, size);
        memcpy(a, b, size);
        memcpy(b, kept, size);
    }
}

static void sort_few(char *items, size_t count, size_t size) {
    for (size_t i = 1; i < count; i++) {
        for (char *at = items + i * size; at > items && key_of(at) < key_of(at - size);
             at -= size) {
            swap(at, at - size, size);
        }
    }
}

// NOLINTNEXTLINE(misc-no-recursion): each level takes eight bits of the key.
void sort_by_key(void *items, size_t count, size_t size) {
    char *bytes = items;
    if (count <= FEW_ITEMS) {
        sort_few(bytes, count, size);
        return;
    }
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++) {
        differing |= key_of(bytes + i * size) ^ key_of(bytes);
    }
    if (differing == 0) {
        return;
    }
    int shift = differing < DIGITS ? 0 : 56 - __builtin_clzll(differing);
    size_t next[DIGITS];
    size_t ends[DIGITS] = {0};
    for (size_t i = 0; i < count; i++) {
        ends[(key_of(bytes + i * size) >> shift) % DIGITS]++;
    }
    for (size_t digit = 0; digit < DIGITS; digit++) {
        next[digit] = digit > 0 ? ends[digit - 1] : 0;
        ends[digit] += next[digit];
    }
    for (size_t digit = 0, first = 0; digit < DIGITS; first = ends[digit++]) {
        while (next[digit] < ends[digit]) {
            char *item = bytes + next[digit] * size;
            swap(item, bytes + next[(key_of(item) >> shift) % DIGITS]++ * size, size);
        }
        sort_by_key(bytes + first * size, ends[digit] - first, size);
    }
}

static struct TableSlot *slot_of(const HashTable *table, uint64_t key) {
    size_t mask = table->capacity - 1;
    size_t at = mix64(key) & mask;
    while (table->slots[at].is_taken && table->slots[at].key != key) {
        at = (at + 1) & mask;
    }
    return &table->slots[at];
}

uint32_t table_get(const HashTable *table, uint64_t key) {
    return table->slots ? slot_of(table, key)->value : 0;
}

void table_set(HashTable *table, uint64_t key, uint32_t value, bool *failed) {
    if (4 * table->count >= 3 * table->capacity) {
        HashTable grown = {.count = table->count, .capacity = max_size(16, 2 * table->capacity)};
        grown.slots = calloc(grown.capacity, sizeof *grown.slots);
        if (!grown.slots) {
            *failed = true;
            return;
        }
        for (size_t i = 0; i < table->capacity; i++) {
            if (table->slots[i].is_taken) {
                *slot_of(&grown, table->slots[i].key) = table->slots[i];
            }
        }
        free(table->slots);
        *table = grown;
    }
    struct TableSlot *slot = slot_of(table, key);
    table->count += !slot->is_taken;
    *slot = (struct TableSlot){key, value, true};
}
