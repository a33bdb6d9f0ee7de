/* Where a workload's choices come from: a fuzzer's bytes while they last, and then a seed. */
#pragma once

#include "base/cursor.h"
#include "base/random.h"

struct dice {
    struct cursor choices;
    struct random random;
};

/* From 0 up to but excluding `bound`, which is not 0. */
static inline uint64_t dice_below(struct dice *d, uint64_t bound) {
    if (d->choices.left == 0) return random_below(&d->random, bound);
    size_t size = bound <= 1 << 8 ? 1 : bound <= 1 << 16 ? 2 : 4;
    return cursor_le(&d->choices, size) % bound;
}

/* Both ends are included. */
static inline int64_t dice_between(struct dice *d, int64_t low, int64_t high) {
    return low + (int64_t)dice_below(d, (uint64_t)(high - low + 1));
}

/* A zero byte from a fuzzer says no, which is the plain case. */
static inline bool dice_percent(struct dice *d, unsigned percent) {
    return dice_below(d, 100) >= 100 - percent;
}

/* One of the parts of "a|b|c". */
static inline struct slice dice_one_of(struct dice *d, const char *alternatives) {
    size_t count = 1;
    for (const char *c = alternatives; *c; c++) count += *c == '|';
    for (size_t skip = dice_below(d, count); skip > 0; skip--)
        alternatives += strcspn(alternatives, "|") + 1;
    return slice_make(alternatives, strcspn(alternatives, "|"));
}
