/* How often something has taken how long, in the few round steps that a monitoring system keeps. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { HISTOGRAM_BOUNDS = 16 };

/* 100, 250 and 500 us, 1 ms, and so on up to 10 s. */
static inline int64_t histogram_bound_us(size_t index) {
    int64_t us = index % 3 == 0 ? 100 : index % 3 == 1 ? 250 : 500;
    for (; index >= 3; index -= 3) us *= 10;
    return us;
}

/* Start from all zeros. */
struct histogram {
    uint64_t counts[HISTOGRAM_BOUNDS + 1]; /* up to each bound from the one before, and the rest */
    int64_t sum_us;
};

static inline void histogram_add(struct histogram *h, int64_t us) {
    size_t index = 0;
    while (index < HISTOGRAM_BOUNDS && us > histogram_bound_us(index)) index++;
    h->counts[index]++;
    h->sum_us += us;
}
