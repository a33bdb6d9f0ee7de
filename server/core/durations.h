/* How often a command has taken how long. Each doubling of the time is divided into 16 buckets, so
 * a percentile is at most about 6% too high. */
#pragma once

#include <stdint.h>

#include "base/macros.h"

enum {
    DURATION_STEP_BITS = 4,
    DURATION_BITS = 40, /* of nanoseconds; anything longer counts as 18 minutes */
    DURATION_BUCKETS = (DURATION_BITS - DURATION_STEP_BITS + 1) << DURATION_STEP_BITS,
};

struct durations {
    uint64_t counts[DURATION_BUCKETS];
};

static inline size_t durations_bucket(uint64_t ns) {
    unsigned top_bit = 63 ^ (unsigned)__builtin_clzll(ns | 1 << DURATION_STEP_BITS);
    size_t shift = top_bit - DURATION_STEP_BITS;
    return MIN((shift << DURATION_STEP_BITS) + (ns >> shift), (size_t)DURATION_BUCKETS - 1);
}

/* How many took less than 2^bits nanoseconds. With DURATION_BITS that is all. */
uint64_t durations_count_below(const struct durations *d, unsigned bits);
/* A time that at least `percent` of them did not exceed. There must be some. */
uint64_t durations_percentile_ns(const struct durations *d, double percent);
