#include "platform/shares.h"

#include "platform/tasks.h"

size_t threads_for_bytes(size_t threads, size_t bytes) {
    return max_size(1, min_size(threads, bytes / (128 * KIB)));
}

Share share_of(size_t count, size_t granule, size_t part, size_t parts) {
    size_t each = round_up(divide_up(count, parts), granule);
    size_t first = min_size(count, part * each);
    return (Share){first, min_size(each, count - first)};
}

typedef struct {
    volatile char *memory;
    size_t bytes;
    size_t stride;
} Region;

static void touch_share(void *context, size_t part, size_t parts) {
    const Region *region = context;
    Share share = share_of(region->bytes, 64, part, parts);
    for (size_t at = 0; at < share.count; at += region->stride) {
        region->memory[share.first + at] = 0;
    }
    if (share.count > 0) {
        region->memory[share.first + share.count - 1] = 0;
    }
}

void touch_pages(size_t threads, void *memory, size_t bytes) {
    pool_run(threads_for_bytes(threads, bytes), touch_share, &(Region){memory, bytes, 4 * KIB});
}

static void read_share(void *context, size_t part, size_t parts) {
    const Region *region = context;
    Share share = share_of(region->bytes, 64, part, parts);
    for (size_t at = 0; at < share.count; at += region->stride) {
        (void)region->memory[share.first + at];
    }
    if (share.count > 0) {
        (void)region->memory[share.first + share.count - 1];
    }
}

void read_through(size_t threads, const void *memory, size_t bytes, size_t stride) {
    pool_run(threads_for_bytes(threads, bytes), read_share,
             &(Region){(void *)memory, bytes, stride});
}
