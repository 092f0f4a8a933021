#include "staging/host_copy.h"

#include "base/common.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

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

#else

void copy_non_temporal(void *destination, const void *source, size_t bytes) {
    memcpy(destination, source, bytes);
}

#endif
