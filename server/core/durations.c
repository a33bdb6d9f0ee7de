#include "server/core/durations.h"

#include <math.h>

enum { STEPS = 1 << DURATION_STEP_BITS };

static uint64_t longest_ns(size_t bucket) {
    size_t shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((uint64_t)(bucket - shift * STEPS + 1) << shift) - 1;
}

uint64_t durations_count_below(const struct durations *d, unsigned bits) {
    uint64_t count = 0;
    for (size_t i = 0; i < DURATION_BUCKETS && longest_ns(i) >> bits == 0; i++)
        count += d->counts[i];
    return count;
}

uint64_t durations_percentile_ns(const struct durations *d, double percent) {
    double total = (double)durations_count_below(d, DURATION_BITS);
    uint64_t wanted = MAX((uint64_t)ceil(total * percent / 100), 1);
    size_t bucket = 0;
    for (uint64_t seen = d->counts[0]; seen < wanted && bucket + 1 < DURATION_BUCKETS;)
        seen += d->counts[++bucket];
    return longest_ns(bucket);
}
