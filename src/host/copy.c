#include "host/copy.h"

#include "base/common.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

enum { LINE = 64 };

__attribute__((target("avx512f"))) static void stream_avx512(char *to, const char *from,
                                                             size_t bytes) {
    for (size_t at = 0; at < bytes; at += sizeof(__m512i)) {
        _mm512_stream_si512((void *)(to + at), _mm512_loadu_si512(from + at));
    }
}

__attribute__((target("avx"))) static void stream_avx(char *to, const char *from, size_t bytes) {
    for (size_t at = 0; at < bytes; at += sizeof(__m256i)) {
        _mm256_stream_si256((void *)(to + at), _mm256_loadu_si256((const void *)(from + at)));
    }
}

void copy_past_cache(void *destination, const void *source, size_t bytes) {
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

void copy_past_cache(void *destination, const void *source, size_t bytes) {
    memcpy(destination, source, bytes);
}

#endif
