/* A quick, seedable generator (SplitMix64). Not for secrets. Any state is a valid seed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

static inline uint64_t random_next(struct random *r) {
    uint64_t x = r->state += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* From 0 up to but excluding `bound`; 0 when `bound` is. */
static inline uint64_t random_below(struct random *r, uint64_t bound) {
    return (uint64_t)((unsigned __int128)random_next(r) * bound >> 64);
}

static inline bool random_one_in(struct random *r, uint64_t chances) {
    return random_below(r, chances) == 0;
}

static inline void random_fill(struct random *r, uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)random_next(r);
}
