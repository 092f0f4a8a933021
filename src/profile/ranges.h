// A process's managed allocations by address, and which of their bytes have migrated.
#pragma once

#include "base/common.h"

typedef struct {
    uint64_t start;
    uint64_t end;
    uint32_t use;
    void *moved[2]; // The ranges that went to the host, and to a GPU.
} Range;

// It replaces the allocations that it overlaps.
void ranges_add(void **ranges, uint64_t address, uint64_t bytes, uint32_t use, bool *failed);
// The one that holds `address`, or else one that begins within the bytes, as pages are moved whole.
Range *ranges_find(void *const *ranges, uint64_t address, uint64_t bytes);
// Returns how many of the bytes had been moved that way before.
uint64_t range_move(Range *range, bool to_gpu, uint64_t address, uint64_t bytes, bool *failed);
void ranges_free(void *ranges);
