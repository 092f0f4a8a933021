#include "staging/host_copy.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 // Linux 5.14 has it, but headers before glibc 2.35 do not.
#endif

static size_t huge_pages_of(const void *memory, size_t bytes) {
    return divide_up((uintptr_t)memory % HUGE_PAGE + bytes, HUGE_PAGE);
}

static char *page_of(const char *address) {
    return (char *)address - (uintptr_t)address % (uintptr_t)getpagesize();
}

size_t pages_to_make(const void *memory, size_t bytes) {
    unsigned char resident = 1;
    bool known = bytes >= 2 * HUGE_PAGE &&
                 mincore(page_of((const char *)memory + bytes / 4 * 3), 1, &resident) == 0;
    return known && !(resident & 1) ? huge_pages_of(memory, bytes) : 0;
}

void pages_make(void *memory, size_t bytes, size_t share, size_t shares) {
    size_t skew = (uintptr_t)memory % HUGE_PAGE;
    size_t pages = huge_pages_of(memory, bytes);
    size_t from = max_size(skew, share * pages / shares * HUGE_PAGE) - skew;
    size_t to = min_size(bytes, max_size(skew, (share + 1) * pages / shares * HUGE_PAGE) - skew);
    char *start = page_of((char *)memory + from);
    if (from < to) { // Where it is refused, the pages come with the first write.
        (void)madvise(start, (size_t)((char *)memory + to - start), MADV_POPULATE_WRITE);
    }
}
