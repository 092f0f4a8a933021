#include "profile/ranges.h"

#include <search.h>
#include <stdlib.h>

// The ranges of a tree are disjoint, so one that overlaps counts as equal.
static int compare_ranges(const void *left, const void *right) {
    const Range *a = left;
    const Range *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

static Range range_of(uint64_t address, uint64_t bytes) {
    uint64_t start = min_size(address, INT64_MAX);
    return (Range){.start = start, .end = start + max_size(bytes, 1)};
}

static Range *overlapping(void *const *ranges, Range range) {
    Range **found = tfind(&range, ranges, compare_ranges);
    return found ? *found : NULL;
}

static void range_free(void *item) {
    Range *range = item;
    tdestroy(range->moved[0], free);
    tdestroy(range->moved[1], free);
    free(range);
}

static void erase(void **ranges, Range *range) {
    tdelete(range, ranges, compare_ranges);
    range_free(range);
}

static void insert(void **ranges, Range range, bool *failed) {
    Range *kept = malloc(sizeof *kept);
    if (kept) {
        *kept = range;
    }
    if (!kept || !tsearch(kept, ranges, compare_ranges)) {
        free(kept);
        *failed = true;
    }
}

void ranges_add(void **ranges, uint64_t address, uint64_t bytes, uint32_t use, bool *failed) {
    Range range = range_of(address, bytes);
    range.use = use;
    for (Range *old; (old = overlapping(ranges, range));) {
        erase(ranges, old);
    }
    insert(ranges, range, failed);
}

Range *ranges_find(void *const *ranges, uint64_t address, uint64_t bytes) {
    Range *holder = overlapping(ranges, range_of(address, 1));
    return holder ? holder : overlapping(ranges, range_of(address, bytes));
}

uint64_t range_move(Range *range, bool to_gpu, uint64_t address, uint64_t bytes, bool *failed) {
    if (bytes == 0) {
        return 0;
    }
    void **moved = &range->moved[to_gpu];
    Range now = range_of(address, bytes);
    Range joined = now;
    uint64_t again = 0;
    for (Range *old; (old = overlapping(moved, now));) {
        again += min_size(old->end, now.end) - max_size(old->start, now.start);
        joined.start = min_size(joined.start, old->start);
        joined.end = max_size(joined.end, old->end);
        erase(moved, old);
    }
    insert(moved, joined, failed);
    return again;
}

void ranges_free(void *ranges) {
    tdestroy(ranges, range_free);
}
