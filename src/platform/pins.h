// Pins memory that exists already, and finds out what is pinned.
#pragma once

#include "base/strategies.h"
#include "platform/memory.h"

typedef struct {
    MemoryKind kind;    // PAGEABLE_MEMORY unless one allocation or registration holds it all.
    bool partly_pinned; // It begins in one, and runs beyond it.
    bool on_device;
    char *mapped; // Where kernels reach pinned memory; NULL if they cannot.
} Whereabouts;

bool memory_locate(const void *data, size_t bytes, Whereabouts *found, Error *error);

// `buffer_free` then only lets go of the pin. Pins are counted, so plans and their callers can each
// hold the same memory, and what somebody else has pinned is left to them. A refusal is
// ERROR_UNAVAILABLE, and names its cause.
bool pin_in_place(Buffer *buffer, void *data, size_t bytes, const Gpu *gpu, Error *error);
// Whether pin_in_place holds this byte.
bool is_pinned_in_place(const void *data);
