// Seeded random numbers, so that a failure can be repeated.
#pragma once

#include "base/common.h"

typedef struct {
    uint64_t state;
} Random;

static inline uint64_t random_bits(Random *random) {
    random->state += 0x9E3779B97F4A7C15U;
    return mix64(random->state);
}

static inline size_t random_between(Random *random, size_t least, size_t most) {
    return least + random_bits(random) % (most - least + 1);
}

// From 1 to 2^bits, with each number of digits about as likely.
static inline size_t random_magnitude(Random *random, size_t bits) {
    return random_between(random, 1, (size_t)1 << random_between(random, 0, bits));
}

// Above 0 and below 1.
static inline double random_fraction(Random *random) {
    return ((double)(random_bits(random) >> 12) + 0.5) * 0x1p-52;
}
