/* Commands per interval. The intervals widen to fit any times, in any order, into fixed memory. */
#pragma once

#include <stdint.h>

enum { TIMELINE_BINS = 240 };

/* Set `width_ms` to 1 or 1000, and leave the rest zero. */
struct timeline {
    int64_t width_ms;
    int64_t first, count; /* bin n starts at n * width_ms */
    uint64_t bins[TIMELINE_BINS];
};

/* With no `commands`, it only makes the timeline reach that time, which is above 0. */
void timeline_add(struct timeline *t, int64_t time_ms, uint64_t commands);

static inline uint64_t timeline_at(const struct timeline *t, int64_t bin) {
    return t->bins[bin % TIMELINE_BINS];
}

/* The next round length of time, which is a multiple of the given round one. */
int64_t wider_interval_ms(int64_t width_ms);
