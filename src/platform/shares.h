// Divides plain work on memory among threads.
#pragma once

#include "base/common.h"

// How many of `threads` are worth waking for this many bytes of memory traffic.
size_t threads_for_bytes(size_t threads, size_t bytes);

typedef struct {
    size_t first;
    size_t count;
} Share;

// One of so many parts of `count` items. Parts start at multiples of `granule`.
Share share_of(size_t count, size_t granule, size_t part, size_t parts);

// Writes to every page, so that no page fault is left for later. The contents are lost.
void touch_pages(size_t threads, void *memory, size_t bytes);
// Reads one byte in every `stride`.
void read_through(size_t threads, const void *memory, size_t bytes, size_t stride);
