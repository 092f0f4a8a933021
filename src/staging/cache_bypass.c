#include "staging/host_copy.h"

#include "base/common.h"

#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#include <stdatomic.h>

enum { LINE = 64, PAGE = 4096, BLOCK = 4 * PAGE };

// One core's speed is set by how many lines it has under way. So it reads the pages of a block in
// turn, and meanwhile fetches the next block into its second cache, which can wait for more lines.
#define STREAM_WITH(store_line)                                                                    \
    size_t at = 0;                                                                                 \
    for (; bytes - at >= BLOCK; at += BLOCK) {                                                     \
        size_t ahead = bytes - at >= 2 * (size_t)BLOCK ? BLOCK : 0;                                \
        for (size_t offset = at; offset < at + PAGE; offset += 2 * (size_t)LINE) {                 \
            for (size_t k = offset; k < at + BLOCK; k += PAGE) {                                   \
                __builtin_prefetch(from + k + ahead, 0, 2);                                        \
                store_line(to + k, from + k);                                                      \
                __builtin_prefetch(from + k + ahead + LINE, 0, 2);                                 \
                store_line(to + k + LINE, from + k + LINE);                                        \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    for (; at < bytes; at += LINE) {                                                               \
        store_line(to + at, from + at);                                                            \
    }

__attribute__((target("avx512f"))) static inline void line_avx512(char *to, const char *from) {
    _mm512_stream_si512((void *)to, _mm512_loadu_si512(from));
}

__attribute__((target("avx"))) static inline void line_avx(char *to, const char *from) {
    _mm256_stream_si256((void *)to, _mm256_loadu_si256((const void *)from));
    _mm256_stream_si256((void *)(to + LINE / 2),
                        _mm256_loadu_si256((const void *)(from + LINE / 2)));
}

__attribute__((target("avx512f"))) static void stream_avx512(char *to, const char *from,
                                                             size_t bytes) {
    STREAM_WITH(line_avx512)
}

__attribute__((target("avx"))) static void stream_avx(char *to, const char *from, size_t bytes) {
    STREAM_WITH(line_avx)
}

void copy_non_temporal(void *destination, const void *source, size_t bytes) {
    char *to = destination;
    const char *from = source;
    size_t head = min_size(bytes, -(uintptr_t)to % LINE);
    size_t body = (bytes - head) / LINE * LINE;
    memcpy(to, from, head);
    if (__builtin_cpu_supports("avx512f")) {
        stream_avx512(to + head, from + head, body);
    } else if (__builtin_cpu_supports("avx")) {
        stream_avx(to + head, from + head, body);
    } else {
        body = 0;
    }
    memcpy(to + head + body, from + head + body, bytes - head - body);
    _mm_sfence();
}

bool can_demote(void) {
    static atomic_int known; // 1 for no and 2 for yes; in a virtual machine, asking is slow.
    if (!known) {
        unsigned words[4] = {0};
        __get_cpuid_count(7, 0, &words[0], &words[1], &words[2], &words[3]);
        known = 1 + ((words[2] & bit_CLDEMOTE) && __builtin_cpu_supports("avx512f"));
    }
    return known == 2;
}

// A line is demoted a little after its store, which by then has left the store buffer.
__attribute__((target("avx512f,cldemote,prfchw"))) void
copy_and_demote(void *destination, const void *source, size_t bytes) {
    enum { READ_AHEAD = 4096, OWN_AHEAD = 2048, DEMOTE_BEHIND = 1024 };
    char *to = destination;
    const char *from = source;
    size_t at = min_size(bytes, -(uintptr_t)to % LINE);
    memcpy(to, from, at);
    for (; bytes - at >= LINE; at += LINE) {
        __builtin_prefetch(from + at + READ_AHEAD, 0, 2);
        __builtin_prefetch(to + at + OWN_AHEAD, 1, 3);
        _mm512_store_si512(to + at, _mm512_loadu_si512(from + at));
        if (at >= DEMOTE_BEHIND) {
            _cldemote(to + at - DEMOTE_BEHIND);
        }
    }
    memcpy(to + at, from + at, bytes - at);
}

#else

bool can_demote(void) {
    return false;
}

void copy_and_demote(void *destination, const void *source, size_t bytes) {
    memcpy(destination, source, bytes);
}

void copy_non_temporal(void *destination, const void *source, size_t bytes) {
    memcpy(destination, source, bytes);
}

#endif
