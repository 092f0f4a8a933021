// Tells by a few samples whether two large copies had the same data.
#pragma once

#include "base/common.h"

// The bytes must be readable, and at least SMALLEST_SAMPLED_COPY. It is 0 for data so uniform that
// other data could look the same.
uint64_t fingerprint_of(uint64_t address, uint64_t bytes);

// A download into pinned memory can be sampled only once it has arrived. These concern the
// downloads of the calling thread.
typedef struct {
    uint64_t address;
    uint64_t bytes;
    uint64_t stream;
    uint32_t id; // Of its call.
} Download;

void download_expect(Download download);
bool download_is_expected_in(uint64_t address, uint64_t bytes);
// Adds a COPY_ARRIVAL to the journal for each of the stream's, or with NULL for all.
void downloads_have_arrived(const uint64_t *stream);
// For every thread. Call it before any pinned memory is freed.
void downloads_forget(void);
