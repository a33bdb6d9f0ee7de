/* Times commands by the processor's cycle counter, which is a few times cheaper than the clock. */
#pragma once

#include "aof/clock.h"

struct stopwatch {
    uint64_t origin_ticks;
    int64_t origin_us;
    double tick_ns; /* 0 until it is calibrated */
};

static inline uint64_t stopwatch_ticks(void) {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return (uint64_t)clock_steady_us(&system_clock);
#endif
}

static inline struct stopwatch stopwatch_start(void) {
    int64_t now_us = clock_steady_us(&system_clock);
    return (struct stopwatch){.origin_ticks = stopwatch_ticks(), .origin_us = now_us};
}

/* Measures a tick against the clock, the more exactly the longer ago the start was. */
static inline void stopwatch_calibrate(struct stopwatch *w) {
    double elapsed_ns = 1e3 * (double)(clock_steady_us(&system_clock) - w->origin_us);
    w->tick_ns = elapsed_ns / (double)(stopwatch_ticks() - w->origin_ticks + 1);
}

/* The time since the reading `*ticks`, which becomes the present one. */
static inline uint64_t stopwatch_lap_ns(const struct stopwatch *w, uint64_t *ticks) {
    uint64_t now = stopwatch_ticks();
    int64_t elapsed = (int64_t)(now - *ticks); /* Two cores' counters may differ a little. */
    *ticks = now;
    return elapsed > 0 ? (uint64_t)(int64_t)((double)elapsed * w->tick_ns) : 0;
}
