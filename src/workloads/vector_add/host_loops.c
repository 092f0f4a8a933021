#include "workloads/vector_add/host_loops.h"

#include "workloads/vector_add/formula.h"

#include <math.h>
#include <string.h>

#define INLINED static inline __attribute__((always_inline))

// A tile is eight vector registers: enough independent chains to keep the FMA units full.
enum { MAX_TILE = 128, CACHE_LINE = 64 };

INLINED void fill(float *values, size_t count, uint32_t position, uint32_t key) {
    for (size_t i = 0; i < count; i++, position++) {
        uint32_t bits = position * 0x9E3779B1U + key;
        bits = (bits ^ (bits >> 15)) * 0x85EBCA6BU;
        values[i] = (float)(int32_t)(bits ^ (bits >> 13)) * 0x1p-31F;
    }
}

INLINED void add_tile(const float *restrict a, const float *restrict b, float *restrict x,
                      size_t count, unsigned work) {
    for (size_t i = 0; i < count; i++) {
        x[i] = a[i] + b[i];
    }
    for (unsigned step = 0; step < work; step++) {
#pragma omp simd
        for (size_t i = 0; i < count; i++) {
            x[i] = fmaf(x[i], WORK_FACTOR, b[i]);
        }
    }
}

typedef void (*StoreLine)(float *to, const float *from);

// `stream_line` is NULL for ordinary stores.
INLINED void add(const float *a, const float *b, float *c, size_t count, unsigned work, size_t tile,
                 StoreLine stream_line) {
    size_t done = stream_line ? -(uintptr_t)c % CACHE_LINE / sizeof(float) : 0;
    done = done < count ? done : count;
    add_tile(a, b, c, done, work);
    for (; done + tile <= count; done += tile) {
        _Alignas(CACHE_LINE) float x[MAX_TILE];
        add_tile(a + done, b + done, x, tile, work);
        for (size_t i = 0; i < tile; i += CACHE_LINE / sizeof(float)) {
            if (stream_line) {
                stream_line(c + done + i, x + i);
            } else {
                memcpy(c + done + i, x + i, CACHE_LINE);
            }
        }
    }
    add_tile(a + done, b + done, c + done, count - done, work);
}

static void fill_portable(float *values, size_t count, uint32_t position, uint32_t key) {
    fill(values, count, position, key);
}

static void add_portable(const float *a, const float *b, float *c, size_t count, unsigned work,
                         bool non_temporal) {
    (void)non_temporal;
    add(a, b, c, count, work, 32, NULL);
}

#ifdef __x86_64__
#include <immintrin.h>

#define X86_LOOPS(name, features, tile)                                                            \
    __attribute__((target(features))) static void fill_##name(float *values, size_t count,         \
                                                              uint32_t position, uint32_t key) {   \
        fill(values, count, position, key);                                                        \
    }                                                                                              \
    __attribute__((target(features))) static void add_##name(const float *a, const float *b,       \
                                                             float *c, size_t count,               \
                                                             unsigned work, bool non_temporal) {   \
        if (non_temporal) {                                                                        \
            add(a, b, c, count, work, tile, stream_##name);                                        \
            _mm_sfence();                                                                          \
        } else {                                                                                   \
            add(a, b, c, count, work, tile, NULL);                                                 \
        }                                                                                          \
    }

__attribute__((target("avx512f"))) static void stream_avx512(float *to, const float *from) {
    _mm512_stream_ps(to, _mm512_load_ps(from));
}

__attribute__((target("avx2"))) static void stream_avx2(float *to, const float *from) {
    _mm256_stream_ps(to, _mm256_load_ps(from));
    _mm256_stream_ps(to + 8, _mm256_load_ps(from + 8));
}

X86_LOOPS(avx512, "avx512f,fma", 128)
X86_LOOPS(avx2, "avx2,fma", 64)
#endif

const HostLoops *host_loops(void) {
    static const HostLoops all[] = {
#ifdef __x86_64__
        {"avx512", fill_avx512, add_avx512},
        {"avx2", fill_avx2, add_avx2},
#endif
        {"portable", fill_portable, add_portable},
        {0},
    };
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
        return all + 2;
    }
    if (!__builtin_cpu_supports("avx512f")) {
        return all + 1;
    }
#endif
    return all;
}
